"""The real recordings of people's boxes, which several benchmarks use."""

from camnet.experiments.benchmarks.harness import DATA

CMC, PETS = DATA / "cmc", DATA / "pets2009"
RECORDINGS = {
    f"{site.upper()}, {name}": (CMC / "rig.toml", CMC / site / folder, CMC / site / "truth.csv")
    for site in ("cmc1", "cmc2")
    for name, folder in (("Faster R-CNN", "faster-rcnn"), ("FairMOT", "fairmot"))
} | {"PETS": (PETS / "scenario.toml", PETS / "boxes", PETS / "truth.csv")}
"""Each recording's scenario, boxes and truth."""
CROWDED = {"CMC2": RECORDINGS["CMC2, Faster R-CNN"], "PETS": RECORDINGS["PETS"]}
BOX = ["left", "top", "width", "height"]
COLUMNS = ["time", "camera", *BOX, "score"]
"""Those of a result's detections that a detector would give."""
