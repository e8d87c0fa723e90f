"""Job 3: compare the geometry of a DNA model's embeddings with a tree."""
