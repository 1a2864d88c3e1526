"""What can become of an event, and of a label. Each has exactly one outcome."""

EVENT_OUTCOMES = "labelled", "implied_negative", "expired", "repeated", "unsure"
LABELLED, IMPLIED_NEGATIVE, EXPIRED, REPEATED_EVENT, UNSURE = range(len(EVENT_OUTCOMES))

LABEL_OUTCOMES = "on_time", "early", "repeated", "late", "orphaned", "dropped"
ON_TIME, EARLY, REPEATED_LABEL, LATE, ORPHANED, DROPPED = range(len(LABEL_OUTCOMES))
