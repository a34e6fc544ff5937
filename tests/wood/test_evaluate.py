import json
import shutil

import cv2
import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, jaccard_score

from edge.training import Lesson, train_to_file
from models.bundled import SOFTWOOD
from models.card import WoodClass
from models.evaluation.assessment import assess
from models.evaluation.defects import Tally, marks_of, pair_up
from models.evaluation.pixels import PixelConfusion
from models.findings import INVALID, OFF_PIECE, UNKNOWN, Region
from models.model import load_model
from models.sets import Mark, Sample, read_set


def region(label, *box):
    return Region(label, box, np.ones((box[3] - box[1], box[2] - box[0]), bool), 1.0)


def classes(**roles):
    return [WoodClass(name=name, role=role, group=name) for name, role in roles.items()]


def test_defects_match_one_to_one_from_an_overlap_of_three_tenths():
    marks = [Mark("knot", (x, 0, x + 10, 10)) for x in (0, 20, 40, 60)]
    regions = [
        region("resin", 0, 0, 10, 5),  # loses to the better overlap
        region("Knot", 0, 0, 10, 9),
        region("resin", 20, 0, 30, 3),  # exactly 0.3
        region("knot", 40, 0, 47, 4),  # 0.28
        region("knot", 100, 0, 110, 10),
    ]
    tally = Tally.of(pair_up(marks, regions))
    assert tally == Tally(labelled=4, reported=5, found=2, named=1)
    assert (tally.found_f1, tally.named_f1) == (4 / 9, 2 / 9)
    assert Tally.of(pair_up([], [])).found_f1 == 1


def test_pixel_scores_equal_scikit_learns_with_classes_matched_by_name():
    rng = np.random.default_rng(0)
    truth, given = rng.integers(3, size=(2, 50, 40), dtype=np.uint8)
    truth[:5], given[-5:] = INVALID, INVALID
    pixels = PixelConfusion(
        classes(clear="clear", knot="defect", resin="defect"),
        classes(Resin="defect", knot="defect", clear="clear"),
    )
    pixels.add(truth, given)
    true, said = truth[5:-5].ravel(), 2 - given[5:-5].ravel()
    assert np.array_equal(pixels.counts[:3, :3], confusion_matrix(true, said))
    assert np.allclose(pixels.iou[:3], jaccard_score(true, said, average=None))
    assert pixels.defect_iou == pytest.approx(jaccard_score(true > 0, said > 0))


def test_clear_wood_is_one_class_where_set_and_model_divide_it_differently():
    pixels = PixelConfusion(
        classes(sound="clear", knot="defect"), classes(early="clear", late="clear", knot="defect")
    )
    pixels.add(np.uint8([[0, 0, 0, 1, 1, 1]]), np.uint8([[0, 1, OFF_PIECE, 2, OFF_PIECE, UNKNOWN]]))
    assert pixels.counts.tolist() == [[3, 0, 0], [1, 1, 1], [0, 0, 0]]


def test_the_report_shows_planted_mistakes_and_keeps_names_as_text(data, woodscan, tmp_path):
    source = data / "boards/validation"
    image = sorted((source / "images").iterdir())[3]
    for name in ("images", "labels"):
        (tmp_path / name).mkdir()
    shutil.copy(image, tmp_path / "images")
    (tmp_path / "classes.txt").write_text((source / "classes.txt").read_text().strip() + "\n<b>x")
    lines = (source / "labels" / f"{image.stem}.txt").read_text().splitlines()
    renamed = ["8" + line[1:] for line in lines]
    (tmp_path / f"labels/{image.stem}.txt").write_text("\n".join([*renamed, "8 .5 .5 .9 .9"]))

    scores = json.loads(woodscan("evaluate", tmp_path, "--json", "--out", tmp_path).stdout)
    row = scores["classes"]["<b>x"]
    assert (row["labelled"], row["named"]) == (len(lines) + 1, 0)
    assert 0 < row["found"] <= len(lines) and scores["recall"] == pytest.approx(
        row["found"] / row["labelled"], abs=1e-4
    )
    assert scores["float"]["found_f1"] == scores["found_f1"]
    small, stranger, absent = scores["cautions"]
    assert f"only {len(lines) + 1} defects" in small and "`<b>x`" in stranger and "resin" in absent
    page = (tmp_path / "evaluation.html").read_text()
    assert "<b>x" not in page and page.count("labelled &lt;b&gt;x") == row["labelled"]


def test_a_box_around_a_clear_class_is_no_defect_to_find():
    boxes = (Mark("knot", (0, 0, 4, 4)), Mark("sap", (4, 4, 8, 8)))
    sample = Sample("a", "a", None, None, boxes)
    assert marks_of(sample, None, classes(sap="clear", knot="defect")) == [boxes[0]]


def test_training_images_are_known_again_under_other_names(woodscan, tmp_path):
    def write_set(folder, seeds):
        mask = np.zeros((64, 128), np.uint8)
        cv2.circle(mask, (24, 32), 8, (1,), -1)
        for place in ("images", "masks"):
            (folder / place).mkdir(parents=True)
        (folder / "classes.txt").write_text("wood\nknot")
        for number, seed in enumerate(seeds):
            noise = np.random.default_rng(seed).normal(0, 3, (*mask.shape, 3))
            picture = np.array([(110, 160, 200), (40, 60, 90)])[mask] + noise
            cv2.imwrite(str(folder / f"images/{number}.png"), picture.astype(np.uint8))
            cv2.imwrite(str(folder / f"masks/{number}.png"), mask)
        return folder

    taught, model = write_set(tmp_path / "taught", [1, 2, 3]), tmp_path / "model.tflite"
    train_to_file([taught], model, Lesson(method="qda"), print)
    mixed, fresh = write_set(tmp_path / "mixed", [3, 4, 1]), write_set(tmp_path / "fresh", [4])
    text = woodscan("evaluate", mixed, "--model", model, "--out", tmp_path).stdout
    for words in (text, (tmp_path / "evaluation.html").read_text()):
        assert "taught on 2 of these 3 images" in words and "Found 3 of 3 defects" in words
    assert assess(load_model(model), read_set(fresh)).summary()["taught_images"] == 0


def test_the_bundled_model_knows_the_one_painted_board_that_it_was_taught_on(data):
    taught_on = load_model(SOFTWOOD).card.taught_on
    known = [
        each.name for each in read_set(data / "board-masks").samples if each.digest in taught_on
    ]
    assert known == ["100000077"]
