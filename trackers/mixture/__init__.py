"""The mixture tracker: several hypotheses a target, from detections that nodes relay."""
