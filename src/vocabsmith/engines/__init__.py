"""Real serving engines: their clients, llama.cpp itself, and the measurements made on them."""
