"""Messages and files, to batches and back."""
