"""`adapt`: train the rows of a patch's tokens, and write the checkpoint."""
