"""The QM (Quine-McCluskey) detector, which finds people from several cameras' foreground masks.

From Yan, Xu, Smith, Shen and Xi, "Multicamera pedestrian detection using logic minimization".
Equation, section and algorithm numbers in this package are that paper's.
"""
