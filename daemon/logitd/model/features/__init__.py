"""From JSON text to hashed features. This is the one definition of what a feature is."""
