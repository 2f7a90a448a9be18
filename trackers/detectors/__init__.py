"""Detectors that find people on the ground from several cameras' foreground masks."""
