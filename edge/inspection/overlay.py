"""A picture of a piece with its defects outlined."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.files.atomic import write_atomically
from calibration.preview import preview
from edge.inspection.inspection import Inspection
from edge.inspection.outcome import Result
from models.card import WoodClass
from models.findings import UNKNOWN_NAME

Picture = NDArray[np.uint8]
Colour = tuple[int, int, int]

_PALETTE: tuple[Colour, ...] = (  # BGR, chosen to stand out on wood
    (40, 40, 230), (230, 110, 0), (40, 170, 0), (220, 220, 0), (170, 30, 120),
    (0, 235, 255), (130, 0, 0), (90, 90, 0), (160, 130, 255), (0, 255, 150),
)  # fmt: skip
_UNKNOWN_COLOUR = (255, 0, 255)
_RESULTS = {Result.PASS: "pass", Result.REJECT: "reject", Result.NOT_INSPECTED: "not inspected"}
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LINE_PX = 24


def colours(classes: list[WoodClass]) -> dict[str, Colour]:
    names = [each.name for each in classes if each.role == "defect"]
    known = {name: _PALETTE[index % len(_PALETTE)] for index, name in enumerate(names)}
    return known | {UNKNOWN_NAME: _UNKNOWN_COLOUR}


def overlay(
    inspection: Inspection, width_px: int | None = None, legend: bool = True
) -> Picture | None:
    """BGR, at most `width_px` wide; None for a piece of which there is no picture."""
    if inspection.shot is None:
        return None
    picture = preview(inspection.shot.cube, width_px)
    scale = picture.shape[1] / inspection.shot.cube.shape[1]
    palette = colours(inspection.classes)
    regions = inspection.findings.regions if inspection.findings else []
    for region in regions:
        mask = np.ascontiguousarray(region.mask).view(np.uint8)
        contours = cv2.findContours(
            mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=region.box_px[:2]
        )[0]
        outlines = [(contour * scale).astype(np.int32) for contour in contours]
        thickness = 1 if picture.shape[1] < 600 else 2
        cv2.polylines(picture, outlines, True, palette[region.label], thickness, cv2.LINE_AA)
    if not legend:
        return picture
    shown = {name: palette[name] for name in palette if any(r.label == name for r in regions)}
    return np.vstack([picture, _legend(_headline(inspection), shown, picture.shape[1])])


def write_picture(path: Path, picture: Picture) -> None:
    write_atomically(path, cv2.imencode(path.suffix, picture)[1].tobytes())


def _headline(inspection: Inspection) -> str:
    grading, shot = inspection.grading, inspection.shot
    grade = f", grade {grading.grade_name}" if grading.grade_name not in ("", "pass") else ""
    simulated = " (simulated)" if shot and shot.cube.simulated else ""
    return f"{_RESULTS[grading.result].upper()}{grade}{simulated}"


def _legend(title: str, shown: dict[str, Colour], width_px: int) -> Picture:
    strip: Any = np.full((_LINE_PX * (len(shown) + 1) + 8, width_px, 3), 255, dtype=np.uint8)
    x, y = 8, _LINE_PX - 3
    for text, colour in [(title, None), *shown.items()]:
        text_px = cv2.getTextSize(text, _FONT, 0.5, 1)[0][0]
        if colour:
            if x + 18 + text_px > width_px:
                x, y = 8, y + _LINE_PX
            cv2.rectangle(strip, (x, y - 11), (x + 12, y + 1), colour, cv2.FILLED)
            x += 18
        cv2.putText(strip, text, (x, y), _FONT, 0.5, (30, 30, 30), 1, cv2.LINE_AA)
        x += text_px + 22
    return np.asarray(strip[: y + 11], dtype=np.uint8)
