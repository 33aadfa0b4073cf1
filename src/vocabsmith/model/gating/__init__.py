"""`gate`: judge an adapted model against its base."""
