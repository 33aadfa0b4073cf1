"""`study selectors`: compare the selectors of `mine` on a real model."""
