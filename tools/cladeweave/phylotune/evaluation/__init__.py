"""Scores taxon classifiers on held-out taxa and sequences."""
