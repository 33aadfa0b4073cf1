"""Which text of its prompts a model must be able to read. `mine` keeps clear of it, and `gate` insists on it."""
