"""Assigns each sample to its smallest known taxon."""
