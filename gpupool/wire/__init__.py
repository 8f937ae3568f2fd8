"""What client, agent and control plane share: messages, the ring, sealed lanes and the relay."""
