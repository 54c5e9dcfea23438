"""The checker's rules: pure functions that give the faults of one entry."""
