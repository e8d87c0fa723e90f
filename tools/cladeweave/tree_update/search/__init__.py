"""Finds each query record's marker, strand, nearest reference sequences and alignment."""
