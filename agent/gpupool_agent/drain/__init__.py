"""Taking GPUs out of service, so that their driver can be upgraded, and bringing them back."""
