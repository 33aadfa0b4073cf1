"""Replay a serving log through a prefix cache, and mine the tokens that remove prefill work."""
