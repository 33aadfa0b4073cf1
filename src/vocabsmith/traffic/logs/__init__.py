"""Read logs of any format as conversations and their requests. `reader.read_trace` is the way in."""
