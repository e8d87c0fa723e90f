"""Trains and applies PhyloTune's neural taxon classifier."""
