"""DMMN-SDCM: Deep Mask Memory Network with Semantic Dependency and Context Moment."""
