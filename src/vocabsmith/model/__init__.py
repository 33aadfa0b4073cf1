"""What needs torch: new rows, bits per byte and code tasks."""
