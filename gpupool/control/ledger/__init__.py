"""Every change to nodes, sessions, leases and moves. Each runs in one transaction and sends nothing."""
