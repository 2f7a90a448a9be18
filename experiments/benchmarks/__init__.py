"""Timings and accuracy, each beside a baseline that is measured in the same run."""
