"""The world: geometry, targets, sensing, the network, and the engine that keeps time."""
