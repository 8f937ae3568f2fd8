"""The GPU self-test: `schedule` says when, `attempt` starts `probe` in a process of its own."""
