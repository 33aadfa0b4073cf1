"""Controlled comparisons, built from the other commands."""
