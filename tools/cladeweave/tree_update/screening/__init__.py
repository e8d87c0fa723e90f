"""Screens samples for foreign ends, chimeras, conflicting markers and contaminants, before they are used."""
