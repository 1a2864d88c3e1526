"""`logitd demo`: the whole system on one machine, with a stream to learn and a live view."""
