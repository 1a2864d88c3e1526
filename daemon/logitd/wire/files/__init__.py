"""Files of rows, read as sample messages."""
