"""DNABERT, DNABERT-2, DNABERT-S and the models that `cladeweave pretrain` writes, run without remote code."""
