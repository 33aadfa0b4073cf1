"""Mend a shipped tokenizer for a language, keeping its ids."""
