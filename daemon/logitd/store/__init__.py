"""Redis: commits and the lease."""
