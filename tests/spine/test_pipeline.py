import json
import os
from dataclasses import replace

import cv2
import numpy as np
import pytest

from calibration.capture import Capture
from calibration.cube import Cube
from calibration.files.images import write_cube
from drivers.devices import SensorMode
from edge.config.station import InspectionSettings
from edge.inspection.measure import measure
from edge.inspection.outcome import Reason, Result
from edge.inspection.pipeline import Inspector
from edge.inspection.shot import Shot
from models.findings import Findings, Region
from models.regions import connected
from models.synthetic.veneer import PlantedDefect
from tests.spine.sheets import photograph

BLUE_PAINT = np.float32([0.45, 0.3, 0.12, 0.07, 0.06, 0.08, 0.15])[:, None, None]
ON_SHEET = np.s_[20:-20, 20:-20]


@pytest.fixture
def clear():
    return photograph(2000, defects=[])[0]


def test_clear_sheets_pass(inspector):
    for seed in range(2000, 2008):
        inspection = inspector.inspect(Shot(photograph(seed, defects=[])[0]))
        assert (inspection.grading.result, inspection.defects) == (Result.PASS, [])
        assert (inspection.piece.length_mm, inspection.piece.width_mm) == (320, 240)


def test_a_planted_knot_is_rejected_and_measured(inspector):
    cube = photograph(2001, defects=[PlantedDefect("tight_knot", 100, 60, 30, 20)])[0]
    inspection = inspector.inspect(Shot(cube))
    (knot,) = inspection.record()["defects"]
    assert (inspection.grading.result, knot["group"]) == (Result.REJECT, "knot")
    assert (knot["x_mm"], knot["y_mm"]) == pytest.approx((100, 60), abs=1)
    assert (knot["along_grain_mm"], knot["across_grain_mm"]) == pytest.approx((30, 20), abs=2)


def test_a_spot_of_paint_is_an_unknown_defect(inspector, clear):
    clear.reflectance[:, 100:108, 100:108] = BLUE_PAINT
    inspection = inspector.inspect(Shot(clear))
    assert inspection.grading.result == Result.REJECT
    assert [(d.label, d.box_px) for d in inspection.defects] == [("unknown", (100, 100, 108, 108))]


@pytest.mark.parametrize("colour", [BLUE_PAINT, 0.0, 0.02, 1.0])
def test_a_painted_sheet_or_an_empty_table_is_not_inspected(inspector, clear, colour):
    clear.reflectance[:, *ON_SHEET] = colour
    assert inspector.inspect(Shot(clear)).grading.reason == Reason.NO_PIECE


def test_what_was_not_measured_never_passes(inspector, clear):
    clear.valid[50:200:7, 50:200:9] = False
    assert inspector.inspect(Shot(clear)).grading.result == Result.PASS
    clear.valid[210:218, 250:258] = False
    assert [defect.label for defect in inspector.inspect(Shot(clear)).defects] == ["unknown"]
    clear.valid[100:150, 100:150] = False
    assert inspector.inspect(Shot(clear)).grading.reason == Reason.INVALID_PIXELS


def test_inspect_goes_on_past_bad_files_and_exits_non_zero(woodscan, qda, clear, tmp_path):
    (tmp_path / "m.tflite").write_bytes(qda.content)
    write_cube(tmp_path / "good.npz", clear)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:9999])
    cv2.imwrite(str(tmp_path / "rgb.png"), np.full((64, 64, 3), 150, np.uint8))
    files = ["cut.npz", "gone.jpg", "rgb.png", "good.npz"]
    options = ["--model", "m.tflite", "--json", "--out", "out"]
    done = woodscan("inspect", *files, *options, cwd=tmp_path, ok=False)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["source"], each["result"], each["reason"]) for each in records] == [
        ("cut.npz", 3, Reason.UNREADABLE_IMAGE),
        ("gone.jpg", 3, Reason.UNREADABLE_IMAGE),
        ("rgb.png", 3, Reason.WRONG_BANDS),
        ("good.npz", 1, Reason.NONE),
    ]
    labels = cv2.imread(str(tmp_path / "out/good.labels.png"), cv2.IMREAD_UNCHANGED)
    assert set(np.unique(labels[ON_SHEET])) == {0, 1}

    knotty = photograph(2001, defects=[PlantedDefect("tight_knot", 100, 60, 30, 20)])[0]
    write_cube(tmp_path / "knot.npz", knotty)
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = woodscan("inspect", "knot.npz", "--model", "m.tflite", cwd=tmp_path, env=ascii_only)
    assert done.stdout.startswith("knot.npz (simulated): Reject: defect 1")


@pytest.mark.parametrize(
    ("settings", "position_mm"),
    [
        ({}, (30, 20)),
        ({"feed": "right"}, (170, 20)),
        ({"reference_edge": "bottom"}, (30, 80)),
        ({"feed": "down", "reference_edge": "right"}, (80, 170)),
    ],
)
@pytest.mark.parametrize("skew_deg", [0, 7])
def test_millimetres_run_from_the_piece_s_own_edges(settings, position_mm, skew_deg):
    drawing = np.zeros((400, 600), np.uint8)
    drawing[100:300, 100:500], drawing[130:150, 140:180] = 1, 2
    turn = cv2.getRotationMatrix2D((300, 200), skew_deg, 1)
    drawing = cv2.warpAffine(drawing, turn, (600, 400), flags=cv2.INTER_NEAREST)
    regions = [Region("knot", *each, 1.0) for each in connected(np.uint8(drawing == 2))]
    findings = Findings(drawing, drawing > 0, regions)
    piece, (knot,) = measure(findings, [], InspectionSettings(**settings), "horizontal", 0.5)
    size = knot.size
    assert (piece.length_mm, piece.width_mm) == pytest.approx((200, 100), abs=0.7)
    assert (size.x_mm, size.y_mm) == pytest.approx(position_mm, abs=0.4)
    assert (size.along_grain_mm, size.across_grain_mm) == pytest.approx((20, 10), abs=0.7)
    assert (size.end_distance_mm, size.edge_distance_mm) == pytest.approx((20, 15), abs=0.5)


def test_without_a_scale_there_are_no_millimetres(inspector):
    cube = photograph(2001, defects=[PlantedDefect("tight_knot", 100, 60, 30, 20)])[0]
    (knot,) = inspector.inspect(Shot(replace(cube, mm_per_px=None))).record()["defects"]
    assert not [key for key in knot if key.endswith("_mm")]


@pytest.mark.parametrize(
    ("side", "cut"),
    [
        ("left", np.s_[:, 60:]),
        ("right", np.s_[:, :-60]),
        ("top", np.s_[60:, :]),
        ("bottom", np.s_[:-60, :]),
    ],
)
def test_a_piece_that_the_camera_sees_only_in_part_does_not_pass(inspector, clear, side, cut):
    part = Cube(clear.reflectance[:, *cut], clear.valid[cut], clear.bands, clear.mm_per_px)
    sweep = Capture(clear.bands.names, (), SensorMode("imx296", *clear.shape[::-1], 10), True)

    def graded(shot, **settings):
        line = Inspector(inspector.model, inspector.rules, InspectionSettings(**settings))
        return line.inspect(shot).grading

    refusal = graded(Shot(part, sweep))
    assert refusal.reason == Reason.NO_PIECE
    assert f"at the {side}." in refusal.explanation
    along, across = ("left", "up") if side in ("left", "right") else ("up", "left")
    assert graded(Shot(part, sweep), overhang="ends", feed=across).result == Result.NOT_INSPECTED
    assert graded(Shot(part, sweep), overhang="ends", feed=along).result == Result.PASS
    assert graded(Shot(part, sweep), overhang="any").result == Result.PASS
    assert graded(Shot(clear, sweep)).result == graded(Shot(part)).result == Result.PASS
