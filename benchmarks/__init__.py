"""Speed on a real GPU, against native runs: `python -m benchmarks`."""
