"""Pictures. Functions that draw take an Axes, and none of them touches matplotlib's settings."""
