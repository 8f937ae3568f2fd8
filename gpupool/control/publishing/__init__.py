"""The pool in the terms of other systems: GLUE for grids, and metrics for Prometheus."""
