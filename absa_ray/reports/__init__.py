"""An experiment's tables, plots and HTML report."""
