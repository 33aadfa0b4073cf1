"""Count a corpus into a table: here or on a cluster, to train on or to keep."""
