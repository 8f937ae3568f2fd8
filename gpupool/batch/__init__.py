"""What the hooks of Slurm and PBS do."""
