"""Teaching on a few small synthetic sheets. benchmarks/context_sheets.py is the long version."""

from dataclasses import replace

import numpy as np
import pytest

from calibration.bands import GREY, BandSet
from drivers.errors import InputError
from edge.training import Lesson, train
from models.card import WoodClass
from models.context import validation
from models.context.settings import Thresholds
from models.context.training import train_context
from models.findings import INVALID, OFF_PIECE, Region, RunOptions
from models.model import Model
from models.projection import BandMismatch
from models.sets import LabelledSet, Mark, Sample
from models.synthetic.veneer import CLASSES, PlantedDefect
from tests.spine.sheets import MARGIN_PX, filters, photograph

PLANTED = [
    PlantedDefect("tight_knot", 40, 35, 30, 24),
    PlantedDefect("blue_stain", 110, 85, 70, 30),
]
SIZE = {"length_mm": 160, "width_mm": 120}


def sheet(seed, defects=PLANTED, **options):
    return photograph(seed, defects=defects, **SIZE | options)[:2]


def small_set(change=lambda cube, mask: (cube, mask), groups=1, classes=CLASSES):
    samples = [Sample.in_memory(str(n), *change(*sheet(n)), f"run {n % groups}") for n in range(6)]
    return LabelledSet(list(classes), samples, samples[0].cube().bands)


@pytest.fixture(scope="module")
def model():
    return Model.from_bytes(train_context([small_set()], effort=0.12))


def classify(model, cube, **options):
    return model.bind(cube.bands, RunOptions(**options)).classify(cube)


def boxes_mm(findings, mm_per_px=1.0):
    """Knot first, from the sheet's corner."""
    boxes = sorted(region.box_px for region in findings.regions)
    return (np.array(boxes) - MARGIN_PX) * mm_per_px


TRUE_BOXES_MM = np.array([[25, 23, 55, 47], [75, 70, 145, 100]])


def test_an_unseen_sheet_is_labelled_and_its_knot_measured_to_a_pixel(model):
    cube, truth = sheet(50)
    findings = classify(model, cube)
    assert sorted(region.label for region in findings.regions) == ["blue_stain", "tight_knot"]
    assert np.abs(boxes_mm(findings) - TRUE_BOXES_MM)[0].max() <= 1
    assert (findings.labels == truth)[truth != INVALID].mean() > 0.95
    assert np.array_equal(findings.labels == OFF_PIECE, ~findings.piece)
    assert (findings.piece == (truth != INVALID)).mean() > 0.999
    assert not classify(model, sheet(51, [])[0]).regions


def test_int8_agrees_with_float_and_threads_change_nothing(model):
    cube, _ = sheet(52)
    labels = classify(model, cube).labels
    assert 0.99 < (labels == classify(model, cube, float_reference=True).labels).mean() < 1
    assert np.array_equal(labels, classify(model, cube, threads=2).labels)


def test_another_scale_grain_or_filter_set_gives_the_same_defects(model):
    finer = classify(model, sheet(50, mm_per_px=0.5)[0])
    assert np.abs(boxes_mm(finer, 0.5) - TRUE_BOXES_MM).max() <= 4
    cube, _ = sheet(50)
    turned = replace(cube, reflectance=cube.reflectance.transpose(0, 2, 1), valid=cube.valid.T)
    labels = classify(model, turned, grain="vertical").labels
    assert (classify(model, cube).labels == labels.T).mean() > 0.999
    shifted = classify(model, sheet(50, bands=filters(shift_nm=3))[0])
    assert np.abs(boxes_mm(shifted) - TRUE_BOXES_MM).max() <= 4
    with pytest.raises(BandMismatch):
        model.bind(filters((450, 500, 550)))


@pytest.mark.parametrize(
    "spectrum", [[0.6, 0.4, 0.1, 0.05, 0.05, 0.05, 0.1], [0.9] * 7, [0.02] * 7]
)
def test_paint_a_label_and_a_hole_are_never_clear_wood(model, spectrum):
    cube, _ = sheet(53, [])
    cube.reflectance[:, 60:80, 80:110] = np.reshape(spectrum, (7, 1, 1))
    cube.valid[100, 100] = False
    findings = classify(model, cube)
    assert [region.label for region in findings.regions] == ["unknown"]
    assert np.abs(np.subtract(findings.regions[0].box_px, (80, 60, 110, 80))).max() <= 4
    assert findings.labels[100, 100] == INVALID


def test_a_taught_bright_belt_is_not_the_piece_but_shows_through_a_hole():
    def on_belt(cube, mask):
        belt = np.linspace(0.5, 0.3, 7, dtype=np.float32)[:, None]
        cube.reflectance[:, mask == INVALID] += belt
        return cube, np.where(mask == INVALID, np.uint8(len(CLASSES)), mask)

    classes = [*CLASSES, WoodClass(name="belt", role="background", group="belt")]
    model = Model.from_bytes(train_context([small_set(on_belt, classes=classes)], effort=0.06))
    cube, truth = on_belt(*sheet(54, []))
    cube.reflectance[:, 60:80, 80:100] = cube.reflectance[:, :20, :20]
    findings = classify(model, cube)
    assert (findings.piece == (truth != len(CLASSES))).mean() > 0.98
    assert [region.label for region in findings.regions] == ["unknown"]


def test_one_band_trains_with_folds_and_a_seed_gives_the_same_file():
    def grey(cube, mask):
        return replace(cube, reflectance=cube.reflectance[3:4], bands=GREY), mask

    labelled, said = small_set(grey, groups=2), []
    content = train_context([labelled], effort=0.01, seed=4, progress=said.append)
    assert content == train_context([labelled], effort=0.01, seed=4)
    model = Model.from_bytes(content)
    assert model.card.validation["split"].startswith("2 folds over 2 groups")
    assert model.card.validation["defects"] == 12
    assert any("No example of loose_knot" in line for line in said)
    assert classify(model, grey(*sheet(50))[0]).labels[MARGIN_PX + 35, MARGIN_PX + 40] > 1


def test_many_bands_become_a_few_components():
    bands = BandSet.at_wavelengths(np.arange(420, 800, 10))
    samples = [Sample.in_memory(str(n), *sheet(n, bands=bands), "run") for n in range(2)]
    model = Model.from_bytes(train_context([LabelledSet(CLASSES, samples, bands)], effort=0.01))
    assert np.shape(model.card.components.loadings) == (8, 38)
    assert classify(model, sheet(50, bands=bands)[0]).labels[MARGIN_PX + 35, MARGIN_PX + 40] > 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda cube, mask: (cube, np.minimum(mask, 1)), "No defect is labelled"),
        (lambda cube, mask: (cube, np.where(mask < 2, 255, mask).astype("u1")), "No clear wood"),
        (lambda cube, mask: (replace(cube, reflectance=0 * cube.reflectance), mask), "No piece"),
    ],
)
def test_a_set_that_can_teach_nothing_is_refused(change, words):
    with pytest.raises(InputError, match=words):
        train_context([small_set(change)])


def test_the_strength_goes_between_false_alarms_and_defects_if_enough_say_so():
    def region(x, confidence):
        return Region("knot", (x, 0, x + 9, 9), np.ones((9, 9), bool), confidence)

    default = Thresholds(min_area_px=4)
    noisy = validation.Trial(
        [Mark("knot", (0, 0, 9, 9))], {0.5: [region(0, 0.99), region(20, 0.88)]}
    )
    clean = replace(noisy, regions={0.5: [region(0, 0.99)]})
    assert 0.88 < validation.choose([noisy] * 30, default).strength < 0.99
    assert validation.choose([clean] * 30, default) == default


def test_too_many_images_are_refused_before_any_is_read(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "classes.txt").write_text("knot")
    for number in range(3001):
        (tmp_path / f"images/{number}.png").touch()
    with pytest.raises(InputError, match="3001 images, and the limit is 3000"):
        train([tmp_path], Lesson(), print)
