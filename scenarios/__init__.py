"""All that users bring: scenarios, presets, and recorded tables."""
