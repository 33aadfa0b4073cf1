"""Serving engines: one record for each, and the measurements that are made on real servers."""
