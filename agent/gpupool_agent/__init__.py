"""The node service: GPU inventory, load reports, leases and the lives of executors."""
