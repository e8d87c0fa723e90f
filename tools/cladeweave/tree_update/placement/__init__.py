"""Fits the substitution model, places samples on the tree and inserts them."""
