"""The saved model: its manifest, files, model card, migrations, ensembles and exports."""
