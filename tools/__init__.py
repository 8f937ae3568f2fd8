"""Build steps and maintainer commands."""
