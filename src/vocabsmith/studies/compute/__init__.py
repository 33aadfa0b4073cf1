"""`study compute`: pre-train causal models that differ only in tokenizer."""
