import pytest
from helpers import ring8, write
from hypothesis import given
from hypothesis import strategies as st

import camnet
from camnet.scenarios.readers.tables import guard, unguard

CLEAN = "time,camera,x,y\n0,c0,100.5,101\n1,c0,102,103.25\n1,c1,240,90\n"
STARTS = "time,target,x,y\n0,7,100,100\n"


def tracks_of(detections, starts=STARTS):
    return camnet.track(ring8(), write("d.csv", detections), write("s.csv", starts)).tracks


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.upper(),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Site A, Monday\n\n" + CLEAN,
        CLEAN.replace("time,", "Time (s),").replace(",x,", ",x [m],"),
        CLEAN.replace("y\n", "y\ns,,m,m\n"),
        "y,note,camera,x,time\n90,a,c1,240,1\n103.25,,c0,102,1\n101,b,c0,100.5,0\n",
        CLEAN.replace("\n1,", "\n1.04,"),
    ],
)
def test_tables_are_read_as_users_save_them(text):
    assert tracks_of(text).equals(tracks_of(CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("102", "NaN"), "line 3: x is 'NaN'"),
        (CLEAN.replace("102", ""), "line 3: x is empty"),
        (CLEAN.replace("c1", "c9"), "line 4: the scenario has no camera 'c9'"),
        (CLEAN.replace("camera", "cam"), "line 1: no column camera"),
        (CLEAN.replace(",x,", ",x (mm),"), "convert it to m"),
        (CLEAN.replace(".", ","), "line 2: has 5 cells"),
        (CLEAN + "1.2,c0,1,1\n", "line 5: .* time.step"),
        (CLEAN + "1700000000000,c0,1,1\n", "line 5: time"),
        (CLEAN + "1700000000,c0,1,1\n", "too large to run"),
        ("", "no header"),
    ],
)
def test_a_bad_table_is_refused_at_its_line(text, cause):
    with pytest.raises(camnet.InputError, match=f"d.csv.*{cause}"):
        tracks_of(text)


def test_a_track_lives_from_its_start_through_its_end():
    tracks = tracks_of(CLEAN, "time,target,x,y,end\n1,a,9,9,3\n0,b,5,5,\n")
    assert tracks.groupby("target").time.agg(["min", "max"]).to_numpy().tolist() == [[1, 3], [0, 3]]


def test_a_tracker_that_needs_starts_says_so(refusal):
    inputs = ["--detections", write("d.csv", CLEAN), "--set", "tracker.kind=mtic"]
    assert "--starts" in refusal("track", "ring8", *inputs)


@given(st.text(" '=+-@\tab1"))
def test_guarded_text_is_no_formula_and_reads_back(text):
    assert not guard(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unguard(guard(text)) == text
