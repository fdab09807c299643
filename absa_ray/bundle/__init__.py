"""The saved model: its manifest, files, model card, calibration, ensembles and exports."""
