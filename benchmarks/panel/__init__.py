"""What the control panel costs in a crowded pool. It needs no GPU."""
