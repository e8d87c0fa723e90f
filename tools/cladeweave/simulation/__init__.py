"""Simulated trees, taxonomies, markers and genomes, for which the correct results are known."""
