"""An assessment for people: a table for the terminal, and a page with the worst mistakes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from calibration.preview import preview
from edge.reports.page import picture_uri, write_page
from models.evaluation.assessment import FALSE_ALARM, MISSED, Assessment
from models.evaluation.defects import MIN_OVERLAP, Pairing
from models.evaluation.intervals import wilson_interval
from models.sets import Sample

GALLERY_SIZE = 12
_TILE_PX = 228
_TRUE_BGR, _GIVEN_BGR = (230, 110, 0), (40, 40, 230)
_HEADLINES = {
    "found_f1": ("Found F1", "Precision and recall in one figure"),
    "named_f1": ("Named F1", "The same, where a defect counts only under its right name"),
    "precision": ("Precision", "The share of reported defects that are labelled ones"),
    "recall": ("Recall", "The share of labelled defects that are found"),
    "defect_iou": ("Pixel IoU of all defects", "Area both labelled and reported, over either"),
    "pixel_accuracy": ("Pixel accuracy", "High for any model, since most wood is clear"),
}
_MOST_NAMED = 10


def as_text(assessment: Assessment) -> str:
    summary = assessment.summary()
    title = f"{summary['images']} images" + (" (simulated)" if assessment.simulated else "")
    lines = [f"{title:26}{'int8':>7}{'float':>7}"]
    lines += [
        f"{words:26}{summary[key]:7.3f}{summary['float'][key]:7.3f}"
        for key, (words, _) in _HEADLINES.items()
    ]
    width = max(map(len, ["Class", *summary["classes"]]))
    lines += ["", f"{'Class':{width}}  labelled  found  named  false alarms  pixel IoU"]
    for name, row in summary["classes"].items():
        counts = "{labelled:10}{found:7}{named:7}{false_alarms:14}".format(**row)
        counts = counts if row["role"] == "defect" else " " * len(counts)
        iou = "" if row["pixel_iou"] is None else f"{row['pixel_iou']:11.3f}"
        lines.append(f"{name:{width}}{counts}{iou}")
    return "\n".join([*lines, "", *_gist(assessment), *summary["cautions"]])


def _gist(assessment: Assessment) -> list[str]:
    tally, (passed, flawed) = assessment.int8.tally, assessment.int8.passed_as_clear()
    alarms = f"False alarms: {tally.reported - tally.found}."
    if not tally.labelled:
        return [f"No defect is labelled. {alarms}"]
    low, high = wilson_interval(tally.recall, tally.labelled)
    names = ", ".join(passed[:_MOST_NAMED]) + ", …" * (len(passed) > _MOST_NAMED)
    return [
        f"Found {tally.found} of {tally.labelled} defects ({tally.recall:.0%}; 95% interval "
        f"{low:.0%} to {high:.0%}), and named {tally.named} rightly. {alarms}",
        f"Of the {flawed} images with defects, {len(passed)} would pass as clear wood"
        + (f": {names}." if passed else "."),
    ]


def write_report(path: Path, assessment: Assessment, set_name: str, model_name: str) -> None:
    scores, summary = assessment.int8, assessment.summary()
    shown = [each for each in scores.pixels.classes if each.name in summary["classes"]]
    flaws = [each.name for each in shown if each.role == "defect"]
    confusion = scores.defect_confusion()
    indices = [scores.pixels.classes.index(each) for each in shown]
    counts = scores.pixels.counts[np.ix_(indices, indices)]

    def worst(badness: Callable[[Pairing], float]) -> tuple[list[dict[str, Any]], int]:
        """Tiles of the worst, and how many such mistakes there are."""
        mistakes = [item for item in scores.pairings if badness(item[1]) > 0]
        mistakes.sort(key=lambda item: -badness(item[1]))
        return [_tile(*item) for item in mistakes[:GALLERY_SIZE]], len(mistakes)

    write_page(
        path,
        "evaluation.html",
        set_name=set_name,
        model_name=model_name,
        assessment=assessment,
        summary=summary,
        gist=_gist(assessment),
        headlines=_HEADLINES,
        min_overlap=MIN_OVERLAP,
        defect_columns=[*flaws, MISSED],
        defect_rows={
            true: [confusion[true, given] for given in [*flaws, MISSED]]
            for true in [*flaws, FALSE_ALARM]
        },
        pixel_columns=[each.name for each in shown],
        pixel_rows={each.name: row for each, row in zip(shown, counts.tolist(), strict=True)},
        galleries={
            "Largest misses": worst(_missed_area),
            "Surest false alarms": worst(_false_confidence),
            "Surest wrong names": worst(_misnamed_confidence),
        },
    )


def _missed_area(pairing: Pairing) -> float:
    return pairing.mark.area_px if pairing.mark and not pairing.region else 0


def _false_confidence(pairing: Pairing) -> float:
    return pairing.region.confidence if pairing.region and not pairing.mark else 0


def _misnamed_confidence(pairing: Pairing) -> float:
    mark, region = pairing.mark, pairing.region
    wrong = mark and region and mark.label.casefold() != region.label.casefold()
    return region.confidence if region and wrong else 0


def _tile(sample: Sample, pairing: Pairing) -> dict[str, Any]:
    """A square around the mistake, with the true box and the model's."""
    sides = ((pairing.mark, _TRUE_BGR), (pairing.region, _GIVEN_BGR))
    boxes = [(np.reshape(side.box_px, (2, 2)), colour) for side, colour in sides if side]
    corners = np.concatenate([box for box, _ in boxes])
    zoom = _TILE_PX / max(1.5 * np.ptp(corners, axis=0).max(), _TILE_PX / 2)
    shift = _TILE_PX / 2 - zoom * (corners.min(axis=0) + corners.max(axis=0)) / 2
    matrix = np.column_stack([zoom * np.eye(2), shift])
    tile = cv2.warpAffine(preview(sample.cube()), matrix, (_TILE_PX,) * 2, borderValue=(235,) * 3)
    for box, colour in boxes:
        first, last = np.rint(zoom * box + shift).astype(int).tolist()
        cv2.rectangle(tile, first, last, colour, 2)
    return {
        "uri": picture_uri(np.asarray(tile, np.uint8)),
        "image": sample.name,
        "pairing": pairing,
    }
