"""Count pre-tokens and learn merges."""
