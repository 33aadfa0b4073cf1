"""Logs to conversations and requests."""
