"""`logitd train`: learning from a file, and reporting on it."""
