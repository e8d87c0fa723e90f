"""Job 1: classify new sequences, and add them to a reference tree."""
