"""Pre-train small models from nothing, fine-tune them on tasks, and score them."""
