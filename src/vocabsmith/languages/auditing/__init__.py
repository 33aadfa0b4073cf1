"""What a tokenizer can and cannot do for a language."""
