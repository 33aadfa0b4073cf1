"""Find what a tokenizer cannot do for a language, and mend it."""
