"""Downstream tasks: read them from files, split them, and score predictions."""
