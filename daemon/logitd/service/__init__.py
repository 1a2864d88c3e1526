"""The daemon: the learner, the server, their metrics and their health."""
