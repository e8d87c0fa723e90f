"""PhyloTune: clades, attention regions, subtree inference and grafting."""
