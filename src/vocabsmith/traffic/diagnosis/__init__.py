"""Find the tokens that an engine computes again although it has seen them, and why."""
