"""Joins events with labels that come later. Kafka keeps the events, and only labels are held."""
