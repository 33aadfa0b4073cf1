"""Choose literals for a patch, and count what they save."""
