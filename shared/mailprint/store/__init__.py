"""Redis: letters, answers, the log and the published index."""
