"""Features, update rules and scores: arrays in and out, no I/O."""
