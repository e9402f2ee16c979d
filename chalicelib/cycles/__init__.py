"""Synchronization cycles: what an id tracks, what it has seen, and what its finalization takes away."""
