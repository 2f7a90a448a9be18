"""Results as tables, and as folders on disk."""
