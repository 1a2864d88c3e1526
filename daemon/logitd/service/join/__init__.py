"""The part of the learner that reads events, labels and replies. See docs/labels.md."""
