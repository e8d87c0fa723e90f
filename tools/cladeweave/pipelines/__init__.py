"""The steps, chained, from files to files."""
