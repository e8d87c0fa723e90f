"""Models that embed DNA sequences as vectors. `loading.prepare_encoder` is the entry point."""
