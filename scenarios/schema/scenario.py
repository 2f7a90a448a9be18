"""Every key of a scenario: its type, its default, and the comment that `camnet init` writes."""

from collections.abc import Iterable
from statistics import median_high
from typing import Annotated, Any, Literal, Self

from pydantic import (
    JsonValue,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from camnet.scenarios.schema.area import Area, Backdrop
from camnet.scenarios.schema.cameras import MAX_CAMERAS, Camera, Layout
from camnet.scenarios.schema.control import Control, Energy
from camnet.scenarios.schema.faults import MAX_FAULTS, FaultKeys, Health
from camnet.scenarios.schema.metrics import Metrics
from camnet.scenarios.schema.network import NetworkSection
from camnet.scenarios.schema.sensing import Sensing, largest_variance
from camnet.scenarios.schema.shared_keys import Model
from camnet.scenarios.schema.tracker import TrackerKeys
from camnet.scenarios.schema.values import (
    Amount,
    AnyCase,
    Chance,
    FourVariances,
    Names,
    Number,
    Section,
    Size,
    TurnRate,
    Whole,
    key,
    own_names,
)
from camnet.scenarios.schema.zones import Route
from camnet.sim.errors import suggest
from camnet.sim.world.postures import Posture

FORMAT = 1
"""The version of scenario files and of saved results."""

DEFAULT_STEPS = 200
MAX_STEPS = 1_000_000
MAX_TARGETS = 100_000
MAX_RUNS = 10_000_000


class Time(Section):
    step: Number = key(
        0.25,
        "seconds between steps, at which tracks are reported",
        ge=1e-6,
        le=1e6,
        title="time step (s)",
    )
    steps: Whole | None = key(
        None,
        "number of steps; by default 200, or all of targets.paths",
        ge=1,
        le=MAX_STEPS,
        title="number of steps",
    )


class Targets(Section):
    count: Whole | None = key(
        None,
        "number of random targets; by default 5",
        ge=0,
        le=MAX_TARGETS,
        title="number of targets",
    )
    speed: Amount = key(
        1.2, "metres per second at the start, in a random direction", title="targets' speed (m/s)"
    )
    motion: Annotated[str, AnyCase] = key(
        "constant-velocity",
        "or white-noise-acceleration, coordinated-turn, or your own model",
        title="targets' motion",
    )
    turn_rate: TurnRate = key(
        10.0, "of a coordinated turn: degrees per second, anticlockwise", title="turn rate (°/s)"
    )
    process_noise: FourVariances = key(
        (0.008, 0.008, 0.3, 0.3), "variances of x, y, vx, vy gained per second"
    )
    boundary: Annotated[Literal["turn", "redraw", "leave"], AnyCase] = key(
        "turn", "what a path does at the edge of the area: turn, redraw or leave"
    )
    arrivals: Amount = key(
        0.0, "random targets that enter at the edge, per second", le=1e6, title="arrivals (per s)"
    )
    behaviour: Annotated[Literal["random", "visitors"], AnyCase] | None = key(
        None, "random, or visitors, who find their way and avoid each other; so with routes"
    )
    routes: tuple[Route, ...] = key((), "each the zones that visitors go to", max_length=1000)
    postures: tuple[Annotated[Posture, AnyCase], ...] = key(
        (), "what people stop to do: any of stand, sit, bend, jump and lie", max_length=100
    )
    posture_every: Size = key(
        10.0, "seconds between postures, on average", title="time between postures (s)"
    )
    posture_seconds: Size = key(
        8.0, "for how long people stand, sit or lie", title="length of a posture (s)"
    )
    paths: str | None = key(None, "a time,target,x,y table of recorded paths, instead of count")
    columns: Names | None = key(None, "the columns of paths in order, or NAME=HEADING for some")
    frame_rate: Size | None = key(
        None,
        "of paths that count frames; by default one per time.step",
        title="paths' frame rate (Hz)",
    )

    @property
    def are_visitors(self) -> bool:
        return self.paths is None and (self.behaviour or (self.routes and "visitors")) == "visitors"


class Silhouettes(Section):
    holes: Amount = key(0.0, "holes in a person, on average", le=1000, title="holes per person")
    broken_limbs: Chance = key(
        0.0, "chance that each foot, or half of a limb, is missing", title="chance of a broken limb"
    )
    shadows: Amount = key(
        0.0, "length of a person's shadow, in heights", le=20, title="shadow length (heights)"
    )
    speckle: Chance = key(0.0, "share of pixels that are flipped", title="share of flipped pixels")
    blobs: Amount = key(
        0.0, "false blobs in a mask, on average", le=10_000, title="false blobs per mask"
    )
    calibration_error: Amount = key(
        0.0,
        "degrees by which a camera's pan and tilt differ from the detector's (a deviation)",
        title="calibration error (°)",
    )


class DetectorSection(Section):
    kind: Annotated[Literal["qm", "pom", "khan"], AnyCase] = key(
        "qm", "qm; pom, the occupancy map; or khan, planar homographies", title="detector"
    )
    grid: Size = key(0.09, "side of a cell on the ground", ge=0.001, title="cell size (m)")
    height: Size = key(1.8, "of the person model", title="model's height (m)")
    aspect: Size = key(0.35, "the model's width over its height", title="model's aspect ratio")
    threshold: Chance = key(0.3, "on a person's likelihood", title="detection threshold")
    min_views: Whole = key(2, "cameras that must see a place", ge=1, title="views required")
    foot_spread: Size = key(0.10, "qm: the paper's beta_f")
    head_spread: Size = key(0.40, "qm: the paper's beta_h")
    spacing: Amount = key(
        0.24,
        "qm: least distance between candidates, the paper's epsilon",
        title="candidates' spacing (m)",
    )
    chart: bool = key(
        True, "qm: whether the candidate chart removes phantoms", title="prime candidate chart"
    )
    refine: bool = key(
        True, "qm: weigh the chart's result by foreground; false is the paper's method"
    )
    tolerant: bool | None = key(
        None,
        "qm: let a view be outvoted, and learn each view's shift; by default, if it refines",
        title="tolerant of calibration",
    )
    sigma: Number = key(0.004, "pom: how far masks may differ from the boxes", ge=1e-4, le=10)
    prior: Number = key(0.0001, "pom: chance that a cell is occupied", ge=1e-9, le=0.5)
    layers: Whole = key(4, "khan: how many of the five planes a person must fill", ge=1, le=5)


class Sweep(Section):
    runs: Whole = key(100, "paired runs at each setting", ge=1, le=MAX_RUNS)
    vary: dict[str, JsonValue] = key({}, "for each key, a list or { from, to, count, scale }")
    series: dict[str, dict[str, JsonValue]] = key(
        {}, "for each name, its own keys: a value sets one, and a list or a range varies it"
    )
    show: tuple[str, ...] | None = key(None, "the metrics to print and draw", min_length=1)
    labels: dict[str, str] = key({}, "what figures call a key, a metric or a named value")


class Scenario(Section):
    """A validated scenario. Its attributes are the file's tables and keys.

    `cameras` holds those in use. The others are in `listed_cameras`, and in all that is saved.
    """

    format: Whole = key(FORMAT, "the version of this file's layout", ge=1)
    name: str = key("scenario", "shown in pictures and reports; by default the file's name")
    seed: Whole = key(0, "decides every random draw", ge=0, lt=2**63)
    area: Area = key(..., "a table with bounds = [x0, y0, x1, y1]")
    backdrop: Backdrop | None = None
    time: Time = Time()
    layout: Layout | None = None
    cameras: Annotated[tuple[Camera, ...], own_names("cameras")] = key(
        ..., "one [[cameras]] table per camera", max_length=MAX_CAMERAS
    )
    models: tuple[Model, ...] | None = key(None, "cameras that can be bought", max_length=50)
    targets: Targets = Targets()
    sensing: Sensing = Sensing()
    silhouettes: Silhouettes = Silhouettes()
    detector: DetectorSection = DetectorSection()
    network: NetworkSection = NetworkSection()
    faults: tuple[FaultKeys, ...] = key(
        (), "one [[faults]] table per simulated fault", max_length=MAX_FAULTS
    )
    health: Health = Health()
    control: Control = Control()
    energy: Energy = Energy()
    tracker: TrackerKeys = TrackerKeys()
    metrics: Metrics = Metrics()
    sweep: Sweep | None = None

    _source: str = PrivateAttr("scenario")
    _disabled: tuple[tuple[int, Camera], ...] = PrivateAttr(())
    """Each camera that is not enabled, after its place in the list."""

    @property
    def source(self) -> str:
        """The file or preset that it came from, for messages."""
        return self._source

    @property
    def cameras_move(self) -> bool:
        """Whether a simulated camera can take another pose than it is installed at."""
        is_steered = self.control.policy != "none"
        return any(each.path or (is_steered and each.has_motors) for each in self.cameras)

    @property
    def listed_cameras(self) -> tuple[Camera, ...]:
        """All the cameras, enabled or not, as the file lists them."""
        return self.with_disabled(self.cameras)

    @property
    def disabled_names(self) -> tuple[str, ...]:
        """The names of the cameras that are not enabled."""
        return tuple(camera.name for _, camera in self._disabled)

    def with_disabled(self, cameras: Iterable[Camera]) -> tuple[Camera, ...]:
        """These cameras, with those that are not enabled in their places among them."""
        listed = list(cameras)
        for place, camera in self._disabled:
            listed.insert(place, camera)
        return tuple(listed)

    @field_serializer("cameras", mode="wrap")
    def _as_listed(self, cameras: tuple[Camera, ...], write: SerializerFunctionWrapHandler) -> Any:
        return write(self.with_disabled(cameras))

    @field_validator("format")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"{version} is from a newer camnet, and this reads {FORMAT}; upgrade")
        return version

    @field_validator("cameras")
    @classmethod
    def _are_some(cls, cameras: tuple[Camera, ...]) -> tuple[Camera, ...]:
        if not cameras:
            raise ValueError("needs at least one camera")
        if not any(camera.enabled for camera in cameras):
            raise ValueError("every camera has enabled = false; enable at least one")
        return cameras

    @model_validator(mode="after")
    def _names_are_of_cameras(self) -> Self:
        known = dict.fromkeys(camera.name for camera in self.listed_cameras)
        for place, names in [
            *(("network.links", link) for link in self.network.links or ()),
            *(("network.outages", outage.names) for outage in self.network.outages),
            *(("faults", (fault.camera,)) for fault in self.faults),
        ]:
            if len(names) == 2 and names[0] == names[1]:
                raise ValueError(f"{place}: joins {names[0]!r} to itself; name two cameras")
            for name in (name for name in names if name not in known):
                raise ValueError(f"{place}: no camera {name!r}; {suggest(name, known)}")
        return self

    @model_validator(mode="after")
    def _set_aside_cameras_and_suit_metrics(self) -> Self:
        if disabled := tuple(each for each in enumerate(self.cameras) if not each[1].enabled):
            self._disabled = disabled
            object.__setattr__(self, "cameras", tuple(c for c in self.cameras if c.enabled))
        object.__setattr__(self, "metrics", self.metrics.suited_to(self.stated_variance))
        return self

    @property
    def stated_variance(self) -> float:
        """The largest variance of `measurement_noise`, in the median camera; 0 without points."""
        if self.sensing.source != "points":
            return 0.0
        noises = [self.sensing.of(camera).measurement_noise for camera in self.cameras]
        variances = {noise: largest_variance(noise) for noise in set(noises)}
        return median_high(variances[noise] for noise in noises)
