import json
import math
from itertools import pairwise
from pathlib import Path

import ezdxf
import numpy as np
import pytest
import shapely
from ezdxf.xclip import XClip
from helpers import write

import camnet
from camnet.scenarios.deployment import Deployment
from camnet.scenarios.io.plans import read_plan
from camnet.sim.world.plan import plan_of

ROOM = [(0, 0), (20, 0), (20, 10), (0, 10)]


def drawing(draw, unit=6, name="plan.dxf"):
    document = ezdxf.new(units=unit)
    draw(document, document.modelspace())
    document.saveas(name)
    return name


def site(plan, layout=None, **keys):
    area = {"plan": str(plan)} | keys
    return camnet.load({"area": area, "layout": layout or {"kind": "grid", "count": 3}})


def walls(plan, **keys):
    return site(plan, **keys).area.built()


@pytest.mark.parametrize(("unit", "metres"), [(6, 1), (4, 0.001), (1, 0.0254), (2, 0.3048)])
def test_a_drawing_has_its_true_area_in_any_unit(unit, metres):
    def draw(document, space):
        space.add_lwpolyline(np.divide(ROOM, metres), close=True)
        space.add_circle((5 / metres, 5 / metres), 2 / metres)
        pillar = document.blocks.new("pillar")
        pillar.add_lwpolyline(np.divide([(0, 0), (1, 0), (1, 1), (0, 1)], metres), close=True)
        space.add_blockref("pillar", (12 / metres, 2 / metres), {"xscale": 2, "rotation": 30})
        space.add_text("not a wall")

    assert walls(drawing(draw, unit)).floor.area == pytest.approx(198 - 4 * math.pi, abs=0.2)


def test_loose_lines_enclose_a_floor_and_their_gap_is_the_door():
    def draw(document, space):
        corners = [(3, 0), *ROOM[1:], (0, 0), (1.5, 0)]
        for ends in pairwise(corners):
            space.add_line(*ends, {"layer": "Walls"})
        space.add_line((10, 0), (10, 8), {"layer": "Walls"})
        space.add_line((-30, -5), (40, -5), {"layer": "street"})

    name = drawing(draw)
    found = walls(name, plan_layers=["walls"])
    (door,) = found.doors
    assert found.floor.area == pytest.approx(200, abs=0.1)
    assert door.centroid.coords[0] == pytest.approx((2.25, 0), abs=0.05)
    arriving = {"targets": {"behaviour": "visitors", "count": 0, "arrivals": 1}, "time.steps": 40}
    arriving["tracker"] = {"kind": "nearest", "births": True}
    firsts = camnet.run(camnet.load(site(name, plan_layers=["walls"]), arriving)).truth
    firsts = firsts.groupby("target").first()
    assert len(firsts) and firsts.x.between(1.5, 3).all() and (firsts.y < 0.7).all()


@pytest.mark.parametrize("has_door", [False, True])
def test_the_inside_of_a_wall_with_two_faces_is_no_floor(has_door):
    """Each wall is its own rectangle of loose lines, as an architect's often are."""
    sides = [(0, 0, 8, 0.3), (8 + has_door, 0, 20, 0.3), (0, 9.7, 20, 10), (0, 0.3, 0.3, 9.7)]
    sides += [(19.7, 0.3, 20, 9.7), (12, 0.3, 12.2, 4), (12, 5, 12.2, 9.7)]

    def draw(document, space):
        for side in sides:
            for ends in pairwise(shapely.box(*side).exterior.coords):
                space.add_line(*ends)

    found = walls(drawing(draw))
    assert found.floor.area == pytest.approx(19.4 * 9.4 - 0.2 * 8.4 + 0.3 * has_door, abs=0.05)
    assert len(found.doors) == has_door and found.floor.geom_type == "Polygon"


def box(x0, y0, x1, y1):
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]


def kiosk(document, **attributes):
    """A block of 4 m by 4 m."""
    document.blocks.new("kiosk").add_lwpolyline(box(8, 3, 12, 7), dxfattribs=attributes)


def invisible(document, space):
    kiosk(document, invisible=1)
    space.add_blockref("kiosk", (0, 0))


def on_a_layer(state, inner):
    def draw(document, space):
        getattr(document.layers.add("Old"), state)()
        kiosk(document, layer=inner)
        space.add_blockref("kiosk", (0, 0), {"layer": "OLD"})

    return draw


def clipped(document, space):
    kiosk(document)
    document.blocks["kiosk"].add_lwpolyline(box(28, 3, 32, 7))
    XClip(space.add_blockref("kiosk", (1, 1))).set_block_clipping_path([(8, 3), (20, 10)])


def arrayed(document, space):
    kiosk(document)
    space.add_blockref("kiosk", (0, 0), {"xscale": 0.25, "yscale": 0.25}).grid((2, 3), (3, 3))


def mirrored(document, space):
    kiosk(document)
    space.add_blockref("kiosk", (-20, 0), {"extrusion": (0, 0, -1)})


def filled(document, space):
    mirror = {"extrusion": (0, 0, -1)}
    space.add_hatch(dxfattribs=mirror).paths.add_polyline_path(box(-12, 3, -8, 7))
    space.add_solid([(2, 2), (3, 2), (2, 3), (3, 3)])


def hatched_walls(document, space):
    hatch = space.add_hatch()
    for ring in (box(0, 0, 20, 10), box(0.2, 0.2, 9.9, 9.8), box(10.1, 0.2, 19.8, 9.8)):
        hatch.paths.add_polyline_path(ring)
        space.add_lwpolyline(ring)


def wide(document, space):
    space.add_lwpolyline([(5, 2), (5, 7)], dxfattribs={"const_width": 0.4})


def annotated(document, space):
    space.add_text("hall")
    space.add_linear_dim((0, 5), (2, 2), (18, 2)).render()


@pytest.mark.parametrize(
    ("draw", "area", "said"),
    [
        (invisible, 200, "hidden entities: 1"),
        (on_a_layer("freeze", "walls"), 200, "hidden entities: 1"),
        (on_a_layer("off", "0"), 200, "hidden entities: 1"),
        (on_a_layer("off", "walls"), 184, ""),
        (clipped, 184, "shapes that are clipped away: 1"),
        (arrayed, 194, ""),
        (mirrored, 184, ""),
        (filled, 183, ""),
        (hatched_walls, 186.24, ""),
        (wide, 198, ""),
        (annotated, 200, "TEXT: 1, DIMENSION: 1"),
        (
            lambda _, space: space.add_blockref("gone", (0, 0)),
            200,
            "references to missing blocks: 1",
        ),
    ],
)
def test_walls_are_what_a_cad_program_shows(draw, area, said, tmp_path, caplog):
    document = ezdxf.new(units=6)
    document.modelspace().add_lwpolyline(ROOM, close=True)
    draw(document, document.modelspace())
    document.saveas(
        file := tmp_path / "plan.dxf", fmt="bin" if draw in (filled, clipped) else "asc"
    )
    plan = read_plan(str(file), None, None)
    assert (plan.outline - plan.solid).area == pytest.approx(area, abs=0.01)
    assert plan.left_out == said and said in caplog.text


def test_layers_of_any_case_are_one_and_a_control_frame_is_no_wall():
    def draw(document, space):
        space.add_lwpolyline(ROOM, close=True, dxfattribs={"layer": "walls"})
        curve = space.add_polyline2d([(2, 2), (9, 6), (18, 2)], dxfattribs={"layer": "WALLS"})
        curve.append_vertices([(2, 2), (9, 9), (18, 2)], {"flags": 16})

    assert len(walls(drawing(draw), plan_layers=["Walls"]).segments) == 6


def test_survey_feet_are_a_unit():
    name = drawing(lambda _, space: space.add_lwpolyline(box(0, 0, 60, 30)), 21)
    assert site(name).area.bounds == pytest.approx((0, 0, 18.288, 9.144), abs=0.001)


@pytest.mark.parametrize(
    ("saved", "named", "area"),
    [
        ("site/inner.dxf", "C:\\jobs\\inner.dwg", 184),
        ("site/parts/inner.dxf", ".\\parts\\inner.dxf", 184),
        ("inner.dxf", "../inner.dxf", 200),
    ],
)
def test_an_external_reference_is_read_only_from_the_plans_folder(saved, named, area, caplog):
    def draw(document, space):
        space.add_lwpolyline(ROOM, close=True)
        document.add_xref_def(named, "inner")
        space.add_blockref("inner", (0, 0))

    Path("site/parts").mkdir(parents=True)
    drawing(lambda _, space: space.add_lwpolyline(box(8, 3, 12, 7)), name=saved)
    assert walls(drawing(draw, name="site/plan.dxf")).floor.area == pytest.approx(area)
    assert ("references to inner.dxf" in caplog.text) == (area == 200)


def test_a_binary_drawing_that_is_cut_short_is_refused():
    ezdxf.new().saveas(file := Path("plan.dxf"), fmt="bin")
    whole = file.read_bytes()
    file.write_bytes(whole[: whole.index(b"$INSBASE") + 14])  # within a number
    with pytest.raises(camnet.InputError, match="not a DXF file that can be read"):
        site(file)


def test_blocks_that_multiply_without_end_are_refused():
    def draw(document, space):
        document.blocks.new("0").add_text("x")
        for depth in range(1, 10):
            block = document.blocks.new(str(depth))
            for _ in range(10):
                block.add_blockref(str(depth - 1), (0, 0))
        space.add_blockref("9", (0, 0))

    with pytest.raises(camnet.InputError, match="over 2,000,000 corners and entities"):
        site(drawing(draw))


def polygon(*rings, **properties):
    return {"properties": properties, "geometry": {"type": "Polygon", "coordinates": rings}}


def features(*listed, **keys):
    return walls(write("p.geojson", json.dumps({"features": listed})), plan_unit="m", **keys)


HALL, SOUTH, NORTH = box(0, 0, 20, 10), box(0, 0, 20, 3), box(0, 7, 20, 10)
CORRIDOR = polygon(box(0, 3, 20, 7), indoor="corridor")


@pytest.mark.parametrize(
    ("listed", "area"),
    [
        ([polygon(HALL, box(0.2, 0.2, 9.9, 9.8), box(10.1, 0.2, 19.8, 9.8))], 186.24),
        ([polygon(HALL, box(8, 3, 12, 7))], 184),
        ([polygon(box(0, 0, 40, 40), box(3, 3, 37, 37))], 444),
        ([polygon(HALL), polygon(box(7, 2, 13, 8), box(8, 3, 12, 7))], 180),
        ([polygon(HALL), CORRIDOR, polygon(SOUTH, indoor="room")], 140),
        ([CORRIDOR, polygon(SOUTH), polygon(NORTH)], 80),
        ([polygon(HALL, level=0), polygon(SOUTH, level="0;1")], 140),
    ],
)
def test_a_hole_is_outside_its_polygon_and_a_corridor_is_floor(listed, area):
    assert features(*listed).floor.area == pytest.approx(area, abs=0.01)


def test_lines_in_nested_collections_stay_apart():
    geometry = {"type": "MultiLineString", "coordinates": [[[2, 2], [2, 8]], [[18, 2], [18, 8]]]}
    for _ in range(3):
        geometry = {"type": "GeometryCollection", "geometries": [geometry]}
    assert len(features(polygon(HALL), {"geometry": geometry}).segments) == 6


def test_one_of_several_levels_must_be_chosen():
    listed = (
        polygon(HALL, level="0-1"),
        polygon(SOUTH, level=0),
        polygon(box(8, 3, 12, 7), level="1"),
    )
    with pytest.raises(camnet.InputError, match=r"'level 0', 'level 1' with area\.plan_layers"):
        features(*listed)
    areas = [features(*listed, plan_layers=[f"level {level}"]).floor.area for level in (0, 1)]
    assert areas == pytest.approx([140, 184])


def test_longitude_and_latitude_become_metres():
    degree = 111_412  # of latitude at 60° north, where one of longitude is 55,800 m
    ring = [[10 + x / 55_800, 60 + y / degree] for x, y in [*ROOM, ROOM[0]]]
    feature = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    file = write("p.GeoJSON", json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert site(file).area.bounds == pytest.approx((0, 0, 20, 10), abs=0.01)


@pytest.mark.parametrize("kind", ["ring", "grid", "random"])
def test_patterns_stay_on_the_floor(kind):
    corners = [(0, 0), (30, 0), (30, 6), (6, 6), (6, 30), (0, 30)]
    name = drawing(lambda _, space: space.add_lwpolyline(corners, close=True))
    deployment = Deployment(site(name, {"kind": kind, "count": 9}))
    floor = shapely.Polygon(corners)
    assert shapely.dwithin(floor, shapely.points(deployment.positions), 0.01).all()
    assert not deployment.blind_cameras()


@pytest.mark.parametrize(
    ("unit", "setting", "cause"),
    [
        (0, "seed=0", "states no units; set area.plan_unit"),
        (4, "seed=0", "not plausible; set area.plan_unit"),
        (6, "area.plan_layers=['wall']", "has no lines on the layer 'wall'"),
        (6, "area.plan_unit=yards", "is no unit or length"),
    ],
)
def test_a_plan_that_cannot_be_right_is_refused(refusal, unit, setting, cause):
    drawing(lambda _, space: space.add_lwpolyline(ROOM, close=True), unit)
    file = write("s.toml", '[area]\nplan = "plan.dxf"\n[layout]\ncount = 2\n')
    assert cause in refusal("layout", file, "--set", setting)


@pytest.mark.parametrize("name", ["p.dxf", "p.geojson", "p.dwg"])
def test_a_file_that_is_no_plan_is_refused(name):
    with pytest.raises(camnet.InputError, match=name):
        site(write(name, "[1, 2"))
    with pytest.raises(camnet.InputError, match="nothing in its model space"):
        site(write("empty.dxf", ""))


@pytest.mark.parametrize(("corners", "jitter"), [(200_000, 0), (3000, 0.003)])
def test_a_finely_traced_wall_encloses_its_floor_with_few_segments(corners, jitter):
    turns = np.linspace(0.1, 2 * math.pi, corners)
    radii = np.random.default_rng(0).normal(20, jitter, (corners, 1))
    plan = plan_of([shapely.LineString(radii * np.c_[np.cos(turns), np.sin(turns)])], [])
    assert plan.outline.area == pytest.approx(400 * math.pi, rel=0.002)
    assert [door.length for door in plan.doors] == [pytest.approx(1.8, abs=0.1)]
    assert len(plan.segments) < 5000


def test_too_many_loose_segments_are_refused(monkeypatch):
    monkeypatch.setattr("camnet.sim.world.plan.MAX_OPEN_SEGMENTS", 2)
    with pytest.raises(camnet.InputError, match="has 3 segments and no closed outline"):
        plan_of([shapely.LineString(ROOM)], [])


def test_the_real_plans_have_their_published_sizes(data):
    gallery = site(data / "plans/gallery.dxf", plan_layers=["jps-walkablearea", "jps-obstacles"])
    mall = site(data / "plans/mall.geojson")
    for scenario, size in ((gallery, (45.5, 30)), (mall, (240, 176))):
        assert np.ptp(np.reshape(scenario.area.bounds, (2, 2)), 0) == pytest.approx(size, abs=0.5)
    assert mall.area.built().floor.area == pytest.approx(7870, rel=0.002)
    for scenario in (gallery, mall):
        for kind in ("grid", "random", "ring"):
            layout = {"kind": kind, "count": 30, "height": 3, "angle": 90}
            assert not Deployment(camnet.load(scenario, {"layout": layout})).blind_cameras()
