"""`Model`: what the loops, the commands and Python users all call."""
