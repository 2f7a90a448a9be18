"""A camera's frame as a JSON message: reading one, and making those of a saved result."""

import json
from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from camnet.experiments.results.run import Result, shifted
from camnet.scenarios.io.columns import BOX, feature_names, features_among
from camnet.scenarios.io.forms import COVARIANCE, POSE
from camnet.scenarios.io.live_input import NAME
from camnet.scenarios.io.tables import Table
from camnet.sim.cameras.timing import IN_STEP_TIMING
from camnet.sim.errors import InputError

MAX_BYTES = 1_000_000
Number = Annotated[float, Field(ge=-1e9, le=1e9)]


class FrameMessage(BaseModel):
    """One camera's frame. It has boxes or points, each of which may end with a score."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    time: float
    camera: str
    boxes: list[Annotated[list[Number], Field(min_length=4, max_length=5)]] | None = None
    points: list[Annotated[list[Number], Field(min_length=2, max_length=3)]] | None = None
    covariances: list[Annotated[list[Number], Field(min_length=3, max_length=3)]] = []
    features: list[Annotated[list[Number], Field(max_length=4096)]] = []
    pose: dict[str, float] | None = None

    @classmethod
    def read(cls, text: bytes) -> "FrameMessage":
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the message"
            raise InputError(f"{where}: {first['msg']}") from None

    def detections(self) -> Table:
        """Its detections, as `LiveTracker.update` takes them."""
        if (self.boxes is None and self.points is None) or (self.boxes and self.points):
            raise InputError("a message needs either boxes or points, which may be an empty list")
        if not (rows := self.boxes or self.points):
            return Table(NAME, np.arange(0), numbers={"x": np.empty(0), "y": np.empty(0)})
        names, parts = [*(BOX if self.boxes else "xy"), "conf"][: len(rows[0])], [rows]
        if self.covariances:
            names, parts = names + COVARIANCE, [*parts, self.covariances]
        if self.features:
            names, parts = names + feature_names(len(self.features[0])), [*parts, self.features]
        try:
            columns = dict(zip(names, np.hstack(parts).T, strict=True))
        except ValueError:
            raise InputError("its detections must each have the same numbers") from None
        return Table(NAME, np.arange(len(rows)), "row", columns)


def messages_of(result: Result) -> Iterator[tuple[float, str, bytes]]:
    """The time on the site's clock, the camera and the message of each frame of a result."""
    scenario, seen = result.scenario, result.synchronised_detections
    has_boxes = scenario.sensing.source == "boxes"
    score = ["score"] if "score" in seen else []
    fields = {"boxes": [*BOX, *score]} if has_boxes else {"points": ["x", "y", *score]}
    fields |= {"covariances": COVARIANCE} if "var_x" in seen and not has_boxes else {}
    fields |= {"features": features} if (features := features_among(seen.columns)) else {}
    values = {name: seen[columns].to_numpy() for name, columns in fields.items()}
    frames = seen.groupby(["time", "camera"], observed=True).indices
    steps = [] if result.over_time is None else result.over_time["time"].tolist()
    for camera in scenario.cameras:  # a table has no rows for the frames with nobody in them
        own = seen.loc[seen["camera"] == camera.name, "time"]
        if camera.timing == IN_STEP_TIMING and own.isin(steps).all():
            frames = {(time, camera.name): np.empty(0, int) for time in steps} | frames
    poses = {}
    if result.poses is not None:
        poses = (
            result.poses.set_index(["time", "camera"])[list(POSE)].astype(float).to_dict("index")
        )
    keys = pd.DataFrame(sorted(frames), columns=["time", "camera"])
    for key, stamp in zip(sorted(frames), shifted(keys, scenario, +1)["time"], strict=True):
        message = {"time": stamp, "camera": key[1]}
        message |= {name: each[frames[key]].tolist() for name, each in values.items()}
        if key in poses:
            message["pose"] = {name: v for name, v in poses[key].items() if not np.isnan(v)}
        yield key[0], key[1], json.dumps(message).encode()
