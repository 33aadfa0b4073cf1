"""Build a tokenizer for a new model: count a corpus, learn merges, and pick a size."""
