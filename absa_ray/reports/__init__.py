"""Statistics, tables, plots and the HTML report."""
