"""The QM detector: people on the ground, from the foreground masks of several cameras.

From Yan, Xu, Smith, Shen and Xi, "Multicamera pedestrian detection using logic minimization".
"""
