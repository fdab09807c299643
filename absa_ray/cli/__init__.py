"""The absa-ray command: arguments in, tables and progress out."""
