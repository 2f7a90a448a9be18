"""P_D: the chance that a camera detects a target whose position is uncertain."""
