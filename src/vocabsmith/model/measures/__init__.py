"""The measures of `gate`."""
