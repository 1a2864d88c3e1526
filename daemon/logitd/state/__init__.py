"""The stored form of a model: a header, and rows of its tables."""
