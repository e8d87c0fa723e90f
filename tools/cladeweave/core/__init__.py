"""The types that all three jobs share: trees, sequences, taxonomies, references, calls and placements."""
