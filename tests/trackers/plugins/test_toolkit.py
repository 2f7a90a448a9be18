"""What a plugin can ask of camnet, against plain NumPy, SciPy and shapely."""

import numpy as np
import pytest
import shapely
from helpers import ROOT, assert_close, prepare, ring8
from scipy.stats import chi2, multivariate_normal

import camnet
from camnet.sim.world.geometry import triangle

MEANS = np.array([[200.0, 200, 0, 0], [204, 203, 0, 0], [200, 83, 0, 0], [400, 10, 0, 0]])
COV = np.diag([9.0, 16, 1, 1])
VIEW = triangle([0, 0], 45, 45, 400)


def context_of(**keys):
    camnet.load_plugin(ROOT / "examples" / "mtic_numpy.py")
    config, recording = prepare(ring8(tracker__kind="mtic-numpy", tracker__pd="exact", **keys))
    return config.new_tracker()._own.context, recording.scans.between(0, 8)


def setups_of(**keys):
    """Each node's setup after a run, and the times that it was told in `observe`."""
    setups, times = {}, []

    @camnet.register("asker")
    class Asker(camnet.Node):
        def observe(self, scan):
            setups[self.setup.name] = self.setup
            times.append((self.setup.name, self.setup.time, self.setup.scan_time))

    camnet.run(ring8(tracker__kind="asker", tracker__pd="exact", time__steps=3, **keys))
    return setups, times


def test_a_node_knows_the_time_and_the_models_but_only_of_its_neighbours():
    keys = {"cameras__c0__phase": 0.25, "cameras__c1__detection_rate": 0.5}
    setups, times = setups_of(network__topology="ring", **keys)
    assert [each[1:] for each in times if each[0] == "c0"] == [(0, 0), (1, 0.25), (2, 1.25)]
    assert [each[1:] for each in times if each[0] == "c1"] == [(0, 0), (1, 1), (2, 2)]
    setup = setups["c0"]
    assert (setup.sensor().view ^ shapely.Polygon(VIEW)).area < 1e-6
    assert setups["c1"].sensor("c0").view.equals(setup.sensor().view)
    assert (setup.sensor().detection_rate, setup.sensor("c1").detection_rate) == (1, 0.5)
    assert setup.weights == {"c1": 0.325, "c7": 0.325}
    F, Q = setup.motion.transition(0.5)
    assert F[0, 2] == 0.5 and Q[0, 0] == 5
    with pytest.raises(camnet.InputError, match="'c4' is neither"):
        setup.sensor("c4")


def test_pd_is_the_mass_in_each_view():
    context, _ = context_of()
    expected = camnet.detection_probability(VIEW, MEANS[:, :2], COV[:2, :2] + 5 * np.eye(2))
    assert 0.1 < expected[2] < 0.9
    assert context.pd(MEANS, COV).shape == (8, 4)
    assert_close(context.pd(MEANS, COV, [3, 0])[1], expected, 1e-12)
    assert_close(setups_of()[0]["c0"].pd(MEANS[:, :2], np.diag([14, 21])), expected, 1e-12)
    assert context.view(0).area == pytest.approx(shapely.Polygon(VIEW).area)


def test_a_node_can_ask_for_pd_as_it_is_made_though_people_may_hide_each_other():
    told = {}

    @camnet.register("early")
    class Early(camnet.Node):
        def __init__(self, setup):
            super().__init__(setup)
            told[setup.name] = setup.pd(MEANS[:, :2], np.diag([14, 21]))

        def observe(self, scan):
            pass

    keys = {"tracker__pd": "exact", "sensing__occlusion": 0.5, "time__steps": 2}
    camnet.run(ring8(tracker__kind="early", **keys))
    expected = camnet.detection_probability(VIEW, MEANS[:, :2], np.diag([14, 21]))
    assert_close(told["c0"], expected, 1e-12)


def test_the_weights_are_pdas_for_an_unsorted_scan():
    setup, S = setups_of(sensing__clutter_density=1e-3)[0]["c0"], np.diag([14.0, 21])
    scan = np.random.default_rng(0).normal(MEANS[:, :2].repeat(6, axis=0), 6)[::-1]
    beta, d, R = setup.associate(scan, MEANS, [COV] * 4)
    pd = camnet.detection_probability(VIEW, MEANS[:, :2], S)[:, None]
    gated = (d**2 / S.diagonal()).sum(axis=-1) <= chi2.ppf(0.99, 2)
    weights = pd * multivariate_normal(cov=S).pdf(d) * gated
    assert_close(d, scan - MEANS[:, None, :2], 0)
    assert_close(beta, weights / (weights.sum(1, keepdims=True) + 1e-3 * (1 - 0.99 * pd)), 1e-12)
    assert_close(R, [5 * np.eye(2)] * 4, 1e-12)
    assert setup.associate([], MEANS, [COV] * 4).beta.shape == (4, 0)
    assert setup.associate(scan, [], []).beta.shape == (0, 24)


@pytest.mark.parametrize(
    ("detections", "words"), [(6000, "10,000,000 pairs"), (6001, "30,005,000 weights")]
)
def test_too_large_an_association_is_refused_at_the_users_line(detections, words):
    @camnet.register("greedy")
    class Greedy(camnet.Node):
        def observe(self, scan):
            self.setup.associate([[200, 200]] * detections, [[200, 200, 0, 0]] * 5000, [COV] * 5000)

    with pytest.raises(camnet.InputError, match=rf"test_toolkit\.py: line .*{words}"):
        camnet.run(ring8(tracker__kind="greedy"))


def test_joint_weights_share_one_detection():
    setup = setups_of(tracker__association="joint")[0]["c0"]
    beta, d, _ = setup.associate([[201, 201]], MEANS[:2], [COV] * 2)
    odds = multivariate_normal(cov=np.diag([14, 21])).pdf(d) / 5e-5 / 0.01
    assert_close(beta[:, 0], odds / (1 + odds.sum()), 1e-6)


def test_consensus_is_a_power_of_the_weight_matrix():
    context, _ = context_of(network__topology="line")
    rng, (sender, receiver) = np.random.default_rng(0), context.links
    values = rng.normal(size=(8, 3))
    for delivered in (None, rng.random(len(sender)) < 0.6):
        matrix = np.zeros((8, 8))
        matrix[receiver, sender] = context.weights * (1 if delivered is None else delivered)
        matrix = np.linalg.matrix_power(matrix + np.diag(1 - matrix.sum(axis=1)), 5)
        assert_close(context.consensus(values, delivered, rounds=5), matrix @ values, 1e-12)


@pytest.mark.parametrize(
    "call",
    [
        lambda c, scans: c.view(8),
        lambda c, scans: c.pd(MEANS, COV, [-1]),
        lambda c, scans: c.pd(MEANS * np.nan, COV),
        lambda c, scans: c.pd(MEANS, -COV),
        lambda c, scans: c.pd(MEANS[:, :3], COV),
        lambda c, scans: c.pd([MEANS] * 3, COV),
        lambda c, scans: c.associate(scans._replace(camera=scans.camera + 1), MEANS, COV),
        lambda c, scans: c.associate(scans._replace(offsets=scans.offsets + 10**6), MEANS, COV),
        lambda c, scans: c.associate(scans._replace(offsets=scans.offsets[::-1]), MEANS, COV),
        lambda c, scans: c.consensus(np.ones(7)),
        lambda c, scans: c.consensus(np.ones(8), [True]),
        lambda c, scans: c.consensus(np.ones(8), rounds=-1),
        lambda c, scans: c.traffic("many"),
    ],
    ids=range(13),
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(camnet.InputError):
        call(*context_of())


@pytest.mark.parametrize(
    ("file", "kind"),
    [("tests/reference/local_pda.py", "local-pda"), ("examples/alpha_beta.py", "alpha-beta")],
)
def test_the_trackers_of_the_manual_follow_their_targets(file, kind):
    exec((ROOT / file).read_text("utf-8"), {"__name__": "__main__"})
    ours, central = (
        camnet.run(camnet.load("clocks", {"tracker.kind": each, "time.steps": 20}))
        for each in (kind, "central")
    )
    assert ours.summary["median_error"] < 3 * central.summary["median_error"]
