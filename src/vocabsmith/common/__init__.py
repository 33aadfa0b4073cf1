"""What every package needs: errors, options, limits, progress, results, whole output, and Ray."""
