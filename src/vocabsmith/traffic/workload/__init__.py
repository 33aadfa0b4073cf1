"""What traffic costs an engine: render, tokenize, cache, time."""
