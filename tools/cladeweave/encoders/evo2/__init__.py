"""Evo 2: a native forward pass that computes only embeddings, and an adapter for the upstream package."""
