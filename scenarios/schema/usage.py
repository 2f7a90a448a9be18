"""Which of a scenario's keys have no effect, given its other keys and the work to be done.

A key that is not mentioned here is taken to be read, so leaving one out only loses a warning.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from camnet.scenarios.schema.explain import Key, all_keys
from camnet.scenarios.schema.scenario import Scenario
from camnet.scenarios.schema.sensing import OVERRIDABLE
from camnet.scenarios.schema.work import Work
from camnet.sim.errors import InputError, suggest
from camnet.trackers import registry
from camnet.trackers.control import policies
from camnet.trackers.mixture.filter import LEAST_GATE
from camnet.trackers.motion_models import TURN
from camnet.trackers.pd.model import integrates

OPTIONS = ("tracker", "options")
OF_IMAGES = "half_rate_size box_noise pixel_noise"
OF_DETECTORS = {
    "qm": "foot_spread head_spread spacing chart refine tolerant",
    "pom": "sigma prior",
    "khan": "layers",
}
OF_BOXES = "noise_memory box_bias doubled merged ghosts blind_spots score_logits score_noise"
LINKS, LINK_QUALITY = "topology range links", "loss latency jitter deadline"
MOTORS = "pan_speed pan_range tilt_speed tilt_range zoom_speed zoom_range move_speed"

Rule = tuple[object, str, str, str]
"""A condition; the reason that users are given if it holds; a table; and the table's keys that are
then unread, or * for all."""
READERS = [
    (Work.SIMULATE, "time", "steps"),
    (Work.SIMULATE, "targets", "*"),
    (Work.SIMULATE, "silhouettes", "*"),
    (Work.SIMULATE, "faults", "*"),
    (Work.SIMULATE, "control", "*"),
    (Work.SIMULATE, "energy", "*"),
    (Work.SIMULATE, "cameras", f"{MOTORS} battery"),
    (Work.TRACK | Work.DETECT, "health", "*"),
    (Work.SIMULATE, "sensing", "*"),
    (Work.TRACK, "sensing", "cut_legs occlusion"),
    (Work.TRACK | Work.RATE, "sensing", f"source half_rate_visibility {OF_IMAGES}"),
    (Work.TRACK, "network", "*"),
    (Work.TRACK | Work.RATE, "network", LINKS),
    (Work.TRACK, "tracker", "*"),
    (Work.TRACK | Work.RATE, "tracker", "motion turn_rate process_noise"),
    (Work.TRACK | Work.RATE, "tracker", "measurement_noise detection_rate"),
    (Work.SCORE, "metrics", "*"),
    (Work.RATE, "models", "*"),
    (Work.RATE, "cameras", "model price"),
    (Work.RATE, "area", "covered"),
    (Work.TRACK, "area", "lines"),
    (Work.TRACK | Work.RATE | Work.SIMULATE, "area", "zones"),
    (Work.SEARCH, "area", "heights locked"),
    (Work.MOVE, "area", "mounts"),
    (Work.SWEEP, "sweep", "*"),
    (Work.EDIT, "backdrop", "*"),
]
"""The work that reads some keys of a table. A key's own entry wins over its table's."""
_READERS = {(table, name): work for work, table, names in READERS for name in names.split()}


def _rules(s: Scenario, work: Work) -> Iterator[Rule]:
    """The rules by which keys go unread because of other keys. The first that holds is given."""
    rates, has_files, targets = work & Work.RATE, work & Work.TRACK_FILES, s.targets
    yield not s.area.plan, "there is no area.plan", "area", "plan_layers plan_unit"
    if s.layout:
        yield s.layout.kind != "random", f"layout.kind is {s.layout.kind}", "layout", "seed"
    walks, given = "motion turn_rate process_noise boundary", "count speed arrivals behaviour"
    yield targets.paths, "targets.paths gives the targets' paths", "targets", given
    yield not targets.paths, "there are no targets.paths", "targets", "columns frame_rate"
    yield targets.paths or targets.are_visitors, "no target walks at random", "targets", walks
    yield targets.motion != TURN, f"targets.motion is {targets.motion}", "targets", "turn_rate"
    yield not targets.are_visitors, "the targets are no visitors", "targets", "routes"

    yield not targets.postures, "there are no postures", "targets", "posture_every posture_seconds"
    yield s.health.watch is False, "health.watch is false", "health", "drop"

    policy = f"control.policy is {s.control.policy}"
    yield s.control.policy in ("none", "sleep"), policy, "cameras", MOTORS
    yield s.control.policy != "sleep", policy, "control", "price"
    yield s.control.policy in policies.BUILT_IN, policy, "control", "options"

    source = f"sensing.source is {s.sensing.source}"
    flat = "no camera has a height, tilt or calibration"
    points, boxes, masks = (s.sensing.source == each for each in ("points", "boxes", "silhouettes"))
    has_optics = boxes or any(camera.has_optics for camera in s.cameras)
    has_images = has_optics or masks or targets.paths or has_files or rates or work & Work.DETECT
    detects = masks or work & Work.DETECT
    hides = s.sensing.occlusion or s.area.obstacles or has_files
    in_the_open = "there are no obstacles, and sensing.occlusion is 0"
    yield not has_images, flat, "cameras", "image_size"
    in_mm = any(camera.focal_length for camera in s.cameras)
    calibrated = any(camera.is_calibrated for camera in s.cameras)
    yield not in_mm, "no camera has a focal_length", "cameras", "sensor_width"
    yield not calibrated, "no camera has a calibration", "cameras", "unit"
    yield not (points or has_files), source, "sensing", "measurement_noise"
    yield not (boxes or has_files), source, "sensing", "cut_legs"
    yield not boxes, source, "sensing", OF_BOXES
    yield masks, source, "sensing", f"detection_rate clutter_density offset occlusion {OF_IMAGES}"
    yield masks, source, "sensing", "half_rate_visibility"
    yield not has_optics, flat, "sensing", OF_IMAGES
    yield not hides, in_the_open, "sensing", "half_rate_visibility"
    yield s.sensing.feature_quality is None, "there are no features", "sensing", "feature_length"
    yield not masks, source, "silhouettes", "*"
    yield not detects, source, "detector", "*"
    for kind, own in OF_DETECTORS.items():
        yield s.detector.kind != kind, f"detector.kind is {s.detector.kind}", "detector", own
    yield not s.detector.chart, "detector.chart is false", "detector", "refine"

    keys, network, kind = s.tracker, s.network, s.tracker.kind
    is_built_in = kind in registry.built_in()
    draws = work & (Work.SIMULATE | Work.SEARCH) or network.loss or network.jitter
    yield is_built_in and not (draws or network.radio), "nothing is drawn at random", "seed", "*"
    never_lost = "tracks that are found are matched, and never lost"
    yield keys.births, never_lost, "metrics", "lost_distance"
    yield (keys.motion or targets.motion) != TURN, "it assumes no turn", "tracker", "turn_rate"

    tracker = registry.find(kind)
    has, ignores = registry.parameters_of(tracker), f"{kind} does not read it"
    yield True, ignores, "tracker", " ".join(registry.shared_params().keys() - has)
    yield "pd" not in has and not rates, ignores, "tracker", "clutter_density detection_rate"
    yield kind in ("mixture", "regional") and keys.gate <= LEAST_GATE, ignores, "tracker", "gate"
    yield is_built_in and not keys.rounds, "tracker.rounds is 0", "tracker", "weights epsilon"
    yield keys.weights == "metropolis", "tracker.weights is metropolis", "tracker", "epsilon"
    no_edges = f"tracker.pd is {keys.pd}, which does not integrate over the view"
    yield not integrates(keys.pd), no_edges, "tracker", "negative_information"
    yield not keys.births, "tracker.births is false", "tracker", "birth_rate"
    yield not hides, in_the_open, "tracker", "visibility"
    blind = f"{kind} does not use appearance"
    yield not registry.reads_features(tracker), blind, "sensing", "feature_quality"
    alone, is_quiet = not registry.is_distributed(tracker), s.control.policy == "none"
    central = f"{kind} is centralised, and uses no links"
    yield alone and is_quiet, central, "network", f"burst {LINK_QUALITY} {'' if rates else LINKS}"
    yield is_quiet and not keys.rounds, "tracker.rounds is 0", "network", LINK_QUALITY
    is_free = not work & Work.SIMULATE  # or the bandwidth decides the energy of sending
    yield alone and is_free, central, "network", "bandwidth radio"
    yield is_quiet and not keys.rounds and not alone, "tracker.rounds is 0", "network", "bandwidth"
    yield network.topology != "range", f"network.topology is {network.topology}", "network", "range"
    yield not 0 < network.loss < 1, f"network.loss is {network.loss:g}", "network", "burst"


class Usage:
    """The keys that some work reads of a scenario."""

    def __init__(self, scenario: Scenario, work: Work) -> None:
        self.scenario, self.work = scenario, work
        self._reasons: dict[Key, str] = {}
        with suppress(InputError):  # a plugin that is not loaded may read anything
            for holds, reason, table, names in _rules(scenario, work):
                for name in names.split() if holds else ():
                    self._reasons.setdefault((table, name), reason)

    def why_unread(self, key: Key) -> str | None:
        """The reason why a key has no effect, or None if it may have one."""
        tracker, (table, name, *_) = self.scenario.tracker, (*key, "*")
        if key[:2] == OPTIONS and len(key) > 2:
            with suppress(InputError):
                if not registry.takes(registry.find(tracker.kind), key[2]):
                    return f"{tracker.kind} has no such option"
            return None
        if table == "cameras" and len(key) == 3:
            if name in self.scenario.disabled_names and key[2] != "enabled":
                return None if self.work & Work.EDIT else f"camera {name!r} is not enabled"
            name = key[2]
        if table in ("cameras", "layout") and name != "seed":
            table = "sensing" if name in OVERRIDABLE else "cameras"
        reason = self._reasons.get((table, "*")) or self._reasons.get((table, name))
        # What the tracker is not told, it assumes to be as in the world, simulated or not.
        is_default = table in ("targets", "sensing") and getattr(tracker, name, True) is None
        if is_default and not self.why_unread(("tracker", name)):
            return reason if table == "sensing" else None
        readers = _READERS.get((table, name)) or _READERS.get((table, "*"), self.work)
        return reason if self.work & readers else "this command does not read it"

    def values_read(self) -> dict[str, Any]:
        """The scenario without its unread keys. Where these are equal, so are the results."""
        document = self.scenario.model_dump(exclude={"name", "format", "layout"})
        document["cameras"] = [each if each["enabled"] else {} for each in document["cameras"]]
        if not registry.is_distributed(registry.find(self.scenario.tracker.kind)):
            outages = document["network"]["outages"]  # with no links, only a camera's matters
            document["network"]["outages"] = [each for each in outages if each["camera"]]
        options = [(*OPTIONS, name) for name in self.scenario.tracker.options]
        for *path, name in filter(self.why_unread, [*options, *all_keys()]):
            held: Any = document
            for part in path:
                held = held.get(part) or {}
            for table in held if isinstance(held, list | tuple) else [held]:
                table.pop(name, None)
        return document


def reason_unread(key: Key, usages: Iterable[Usage]) -> str | None:
    """The reasons why none of several scenarios reads a key, or None if one may."""
    reasons: dict[str, None] = {}
    for usage in usages:
        if (reason := usage.why_unread(key)) is None:
            return None
        reasons[reason] = None
    return ", and ".join(list(reasons)[:3])


def check_options(keys: Iterable[Key], kinds: Sequence[str]) -> None:
    """Refuse any key of tracker.options, among `keys`, that none of these trackers has."""
    for name in (key[2] for key in keys if key[:2] == OPTIONS and len(key) > 2):
        try:
            classes = [registry.find(kind) for kind in kinds]
        except InputError:
            return  # a tracker that is not loaded yet has its options checked when it is used
        if not any(registry.takes(each, name) for each in classes):
            known = [option for each in classes for option in registry.options_of(each)]
            raise InputError(
                f"tracker.options.{name}: is no option of {' or '.join(kinds)}; "
                + suggest(name, known)
            )
