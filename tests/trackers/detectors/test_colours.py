"""People's colours as features, and the crops that explain a frame."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from camnet.experiments.plots.detector import MAX_CROPS, crops_of
from camnet.sim.cameras.rig import Shot
from camnet.trackers.detectors.base import FrameResult
from camnet.trackers.detectors.colours import centre, colours_of
from camnet.trackers.detectors.grid import Boxes

RED, BLUE, GREY = (30, 30, 150), (150, 60, 30), (120, 120, 120)


def colours(*people, gains=(1, 1, 1)):
    """The features of people (left edge, distance, colour), who are drawn from far to near."""
    picture, mask = np.full((300, 400, 3), GREY, np.uint8), np.zeros((300, 400), np.uint8)
    for left, _, colour in sorted(people, key=lambda person: -person[1]):
        picture[10:70, left : left + 20], mask[10:70, left : left + 20] = colour, 1
    pixels = np.array([[[left, 10, left + 20, 70] for left, _, _ in people]], int).reshape(1, -1, 4)
    places = np.array([[distance, 0.0, 1] for _, distance, _ in people]).reshape(-1, 3)
    boxes = Boxes(pixels, pixels[..., 0], pixels[..., 0])
    found = FrameResult(places, boxes, list(range(len(people))), places)
    return colours_of(found, [Shot(mask, (picture * gains).astype(np.uint8))], np.zeros((1, 3)))


def test_someone_half_hidden_keeps_their_own_colours_and_someone_wholly_hidden_has_none():
    red, blue = colours((0, 5, RED), (50, 5, BLUE))
    half, near, hidden = colours((10, 8, RED), (0, 5, BLUE), (0, 9, RED))
    assert abs(red - blue).max() > 0.9
    assert np.allclose(half, red, atol=0.05) and np.allclose(near, blue, atol=0.05)
    assert not hidden.any() and colours().shape == (0, len(red))


def test_a_cameras_white_balance_makes_no_difference():
    assert np.allclose(colours((0, 5, BLUE)), colours((0, 5, BLUE), gains=(1.3, 1, 0.7)), atol=0.1)


def test_centring_leaves_out_hidden_people_and_empty_scans():
    centre(features := np.array([[1, 0], [0, 0], [0, 1], [np.nan, np.nan]]))
    assert np.array_equal(features[:3], [[0.5, -0.5], [0, 0], [-0.5, 0.5]])


@given(st.lists(st.tuples(st.integers(0, 1900), st.integers(0, 1000), st.integers(0, 20))))
def test_each_box_is_in_one_of_a_few_crops(people):
    boxes = np.array([[u, v, u + size, v + 3 * size] for u, v, size in people], int).reshape(-1, 4)
    crops = np.array(crops_of(boxes, (1920, 1080)))
    assert 1 <= len(crops) <= MAX_CROPS
    for box in boxes[boxes[:, 2] > boxes[:, 0]]:
        assert ((crops[:, :2] <= box[:2]) & (box[2:] <= crops[:, 2:])).all(axis=1).sum() == 1
    if len(people) == 1 and people[0][2]:
        assert crops[0, 3] - crops[0, 1] <= 5 * people[0][2] + 4
