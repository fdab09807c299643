"""GDD: Joint Learning of Local and Global Features for Aspect-based Sentiment Classification."""
