"""Plain values that every other package shares: kinds, keys, objects, conditions and verdicts."""
