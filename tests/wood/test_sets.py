import json

import cv2
import numpy as np
import pytest
from PIL import Image

from drivers.errors import InputError
from models.sets import Mark, merge_sets, read_set
from models.sets.grain import measure_grain
from tests.spine.sheets import teaching_set

KNOT = np.zeros((30, 40), np.uint8)
KNOT[5:10, 10:20] = 1
KNOT[0] = 255


def with_masks(folder, mask=KNOT):
    for name in ("a", "b"):
        cv2.imwrite(str(folder / f"masks/{name}.png"), mask)
    return folder


def with_boxes(folder, text="1 0.5 0.5 0.5 0.4\n"):
    (folder / "labels/a.txt").write_bytes(text.encode())
    (folder / "labels/b.txt").write_text("")
    return folder


def with_shapes(folder, *shapes, width=40):
    for name, place in (("a", "labels"), ("b", "images")):
        listed = [dict(zip(("label", "shape_type", "points"), s, strict=True)) for s in shapes]
        drawing = {"shapes": listed, "imageWidth": width, "imageHeight": 30, "imageData": None}
        (folder / place / f"{name}.json").write_text(json.dumps(drawing))
    return folder


def roles(labelled):
    return {each.name: each.role for each in labelled.classes}


def test_mask_value_zero_is_clear_and_the_rest_are_defects(folder):
    labelled = read_set(with_masks(folder))
    assert roles(labelled) == {"sound": "clear", "knot": "defect", "resin": "defect"}
    assert np.array_equal(labelled.samples[0].mask(), KNOT)
    assert labelled.samples[0].cube().shape == (30, 40)
    assert labelled.groups == ["a", "b"]


@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA", "I;16"])
def test_a_mask_reads_the_same_however_a_paint_program_saved_it(folder, mode):
    picture = Image.fromarray(KNOT.astype(np.uint16) if mode == "I;16" else KNOT)
    if mode == "P":
        picture.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    if mode == "RGBA":
        picture = Image.fromarray(np.dstack([KNOT % 255] * 3 + [(KNOT < 255) * np.uint8(255)]))
    (picture.convert(mode) if mode == "RGB" else picture).save(with_masks(folder) / "masks/a.png")
    assert np.array_equal(read_set(folder).samples[0].mask(), KNOT)


@pytest.mark.parametrize(
    "text",
    [
        "1 0.5 0.5 0.5 0.4",
        "\ufeff\r\n1\t0,5\t0,5\t0,5\t0,4\r\n\r\n",
        "1.0 .5 .5 .5 4e-1\n2 0.1 0.1 0 0\n",
    ],
)
def test_boxes_become_marks_and_ellipses_on_clear_wood(folder, text):
    labelled = read_set(with_boxes(folder, text))
    assert list(roles(labelled).values()) == ["defect"] * 3 + ["clear"]
    boxed, empty = labelled.samples
    assert boxed.boxes == (Mark("knot", (10, 9, 30, 21)),)
    assert [boxed.mask()[at] for at in ((15, 20), (9, 10), (8, 20))] == [1, 255, 3]
    assert empty.boxes == () and (empty.mask() == 3).all()


def test_labelme_shapes_are_drawn_in_order(folder):
    shapes = [
        ("Knot", "polygon", [[2.5, 2.5], [12.5, 2.5], [2.5, 12.5]]),
        ("resin", "rectangle", [[30.5, 9.5], [20.5, 5.5]]),
        ("knot", "circle", [[20.5, 20.5], [25.5, 20.5]]),
        ("__ignore__", "rectangle", [[20.5, 20.5], [21.5, 21.5]]),
    ]
    for sample in read_set(with_shapes(folder, *shapes)).samples:
        mask = sample.mask()
        assert [mask[at] for at in ((4, 4), (11, 11), (20, 24), (20, 20))] == [1, 3, 1, 255]
        assert (mask[5:10, 20:31] == 2).all() and (mask == 2).sum() == 55


def test_options_come_before_classes_toml(folder):
    toml = '[Knot]\nrole = "clear"\ngroup = "wood"\n[resin]\nrole = "Clear"\n'
    (with_masks(folder) / "classes.toml").write_text(toml)
    labelled = read_set(folder, roles={"resin": "background"})
    assert roles(labelled) == {"sound": "clear", "knot": "clear", "resin": "background"}
    assert labelled.classes[1].group == "wood"


@pytest.mark.parametrize(
    "text", ["image,group\na,1\nb,1\n", "Runs\r\n\r\nGroup;Image\r\n1;A.png\r\n1;images/b.PNG\r\n"]
)
def test_groups_name_images_with_or_without_a_suffix(folder, text):
    (with_masks(folder) / "groups.csv").write_text(text)
    assert read_set(folder).groups == ["1"]


def test_spaces_that_nobody_can_see_and_backslashes_make_no_difference(folder):
    (with_masks(folder) / "groups.csv").write_text("image,group\na,log 1\nc:\\b.png,log\xa01\n")
    (folder / "classes.txt").write_text("sound\nlive\xa0 knot\n")
    labelled = read_set(folder)
    assert (labelled.groups, labelled.classes[1].name) == (["log 1"], "live knot")


def test_every_fault_is_named_before_training_starts(folder, woodscan):
    for name in "cde":
        (folder / f"images/{name}.png").write_bytes((folder / "images/a.png").read_bytes())
    cv2.imwrite(str(folder / "masks/a.png"), KNOT[:20])
    cv2.imwrite(str(folder / "masks/b.png"), KNOT | 4)
    (folder / "labels/c.txt").write_text("0 .5 .5 .2 .2\n3 .5 .5 .2 .2\n")
    (folder / "labels/e.txt").write_text("")
    (folder / "labels/f.txt").write_text("")
    (folder / "images/e.png").write_bytes((folder / "images/a.png").read_bytes()[:50])
    message = woodscan("train", folder, "--out", folder / "m.tflite", ok=False).stderr
    for words in (
        "a.png is 40×20 pixels, but its image is 40×30",
        "b.png holds the value 4, 5",
        "c.txt, line 2: class 3 is outside classes.txt",
        "d.png has no labels",
        "e.png",
        "f.txt has no image",
        "6 problems",
    ):
        assert words in message
    assert "Training" not in message and not (folder / "m.tflite").exists()


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("classes.txt", "knot\n\nresin\n", "empty line"),
        ("classes.txt", "knot\nKnot\n", "twice"),
        ("classes.txt", "knot\nunknown\n", "untaught material"),
        ("classes.toml", '[knots]\nrole = "clear"\n', "`knots`"),
        ("classes.toml", '[knot]\nrole = "fine"\n', "knot.role"),
        ("classes.toml", "[knot", "not valid TOML"),
        ("groups.csv", "image,group\n", "a.png is not in groups.csv"),
        ("groups.csv", "image,group\na,1\n", "b.png is not in groups.csv"),
        ("groups.csv", "image,group\na,1\nb,1\na,2\n", "line 4"),
        ("labels/a.txt", "1 20 15 8 8\n", "fractions"),
        ("labels/a.txt", "1 0.5 0.5 nan 0.1\n", "fractions"),
        ("labels/a.txt", "knot 0.5 0.5 0.1 0.1\n", "expected a class number"),
        ("images/a.json", "{}", "keep one"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(folder, file, text, words):
    (with_boxes(folder) / file).write_text(text)
    with pytest.raises(InputError, match=words):
        read_set(folder)


def test_labelme_faults_are_named(folder):
    with pytest.raises(InputError, match="`bark` is not in"):
        read_set(with_shapes(folder, ("bark", "rectangle", [[1, 1], [5, 5]])))
    with pytest.raises(InputError, match="80×30 pixels"):
        read_set(with_shapes(folder, width=80))


def test_a_coloured_mask_and_mixed_bands_are_refused(folder):
    cv2.imwrite(str(with_masks(folder) / "masks/a.png"), np.dstack([KNOT, KNOT, 0 * KNOT]))
    cv2.imwrite(str(folder / "images/b.png"), KNOT)
    with pytest.raises(InputError, match=r"(?s)a\.png is in colour.*b\.png has the bands grey"):
        read_set(folder)


def test_merged_sets_share_classes_by_name(folder):
    first = read_set(with_masks(folder))
    (folder / "classes.txt").write_text("sound\nbark\nKNOT\n")
    merged = merge_sets([first, read_set(folder)])
    assert list(roles(merged)) == ["sound", "knot", "resin", "bark"]
    assert [np.unique(each.mask()).tolist() for each in merged.samples[1:3]] == [
        [0, 1, 255],
        [0, 3, 255],
    ]
    with pytest.raises(InputError, match="one role"):
        merge_sets([first, read_set(folder, roles={"knot": "clear"})])


def test_grain_is_measured_on_sheets_and_on_saw_marked_boards(data):
    assert measure_grain(teaching_set([1, 2])) == "horizontal"
    assert measure_grain(read_set(data / "board-masks")) == "vertical"
