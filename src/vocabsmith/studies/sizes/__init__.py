"""`study sizes`: pre-train and fine-tune a model at each vocabulary size."""
