"""The three ways of drawing the truth: mask pictures, YOLO boxes and LabelMe shapes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from calibration.files.tables import read_text
from drivers.errors import InputError
from models.findings import INVALID
from models.sets.classes import SAVE_AS_TEXT, tidied
from models.sets.labelled import Mark, Mask

Shape = tuple[int, int]

MIN_SIDE_PX = 2
"""A thinner box is a slip of the mouse."""
_SHIFT = 4
"""OpenCV draws with this many fractional bits."""


def read_mask(path: Path, shape: Shape, class_count: int) -> Mask:
    """Grey values or palette indices. Transparent pixels are unlabelled."""
    try:
        with Image.open(path) as picture:
            _check_size(path, (picture.height, picture.width), shape)
            values = np.atleast_3d(np.asarray(picture))
            has_alpha = picture.getbands()[-1] == "A"
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture ({error}).") from error
    if has_alpha:
        values = np.where(values[..., -1:] == 0, np.uint8(INVALID), values[..., :-1])
    if (values[..., 1:] != values[..., :1]).any():
        raise InputError(f"{path} is in colour. Save class numbers as greys or palette indices.")
    strangers = np.unique(values[(values < 0) | ((values >= class_count) & (values != INVALID))])
    if strangers.size:
        raise InputError(
            f"{path} holds the value {', '.join(map(str, strangers[:5]))}, but classes.txt "
            f"numbers its classes 0 to {class_count - 1} ({INVALID} is unlabelled)."
        )
    return values[..., 0].astype(np.uint8)


def read_boxes(path: Path, shape: Shape, names: Sequence[str]) -> tuple[Mark, ...]:
    """YOLO lines: class, centre x, centre y, width and height, as fractions of the image."""
    marks = []
    for number, line in enumerate(read_text(path, SAVE_AS_TEXT).splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, x, y, width, height = (float(word.replace(",", ".")) for word in line.split())
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a class number, then centre x, centre y, width "
                f"and height, with spaces between; found {line[:60]!r}."
            ) from None
        if index not in range(len(names)):
            raise InputError(
                f"{path}, line {number}: class {index:g} is outside classes.txt, which numbers "
                f"its classes 0 to {len(names) - 1}."
            )
        if not all(0 <= value <= 1.01 for value in (x, y, width, height)):
            raise InputError(f"{path}, line {number}: a box is given in fractions, from 0 to 1.")
        x, width, y, height = x * shape[1], width * shape[1], y * shape[0], height * shape[0]
        if min(width, height) >= MIN_SIDE_PX:
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            marks.append(Mark(names[int(index)], box))
    return tuple(marks)


def paint_boxes(marks: Sequence[Mark], shape: Shape, names: Sequence[str], clear: int) -> Mask:
    """Smaller boxes are painted over larger ones."""
    mask = np.full(shape, clear, np.uint8)
    for mark in marks:
        left, top, right, bottom = (max(round(edge), 0) for edge in mark.box_px)
        mask[top:bottom, left:right] = INVALID
    for mark in sorted(marks, key=lambda mark: -mark.area_px):
        x0, y0, x1, y1 = mark.box_px
        ellipse = (((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2), (x1 - x0 - 1, y1 - y0 - 1), 0.0)
        cv2.ellipse(mask, ellipse, (names.index(mark.label),), cv2.FILLED)
    return mask


class _Outline(BaseModel):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=2)
    shape_type: Literal["polygon", "rectangle", "circle", "line", "linestrip"] | None = None


class _LabelMe(BaseModel):
    shapes: list[_Outline]
    height: int = Field(alias="imageHeight")
    width: int = Field(alias="imageWidth")


def read_labelme(path: Path, shape: Shape, names: Sequence[str], clear: int) -> Mask:
    """Later shapes cover earlier ones. LabelMe's `__ignore__` leaves an area unlabelled."""
    try:
        drawing = _LabelMe.model_validate_json(read_text(path, SAVE_AS_TEXT))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise InputError(f"{path} is not usable LabelMe ({where}: {problem['msg']}).") from error
    _check_size(path, (drawing.height, drawing.width), shape)
    numbers = {"__ignore__": INVALID} | {name.casefold(): n for n, name in enumerate(names)}
    mask = np.full(shape, clear, np.uint8)
    for outline in drawing.shapes:
        number = numbers.get(tidied(outline.label).casefold())
        if number is None:
            raise InputError(f"{path}: the label `{outline.label}` is not in classes.txt.")
        _draw(mask, outline, number)
    return mask


def _draw(mask: Mask, outline: _Outline, number: int) -> None:
    reach = 2 * max(mask.shape)
    # LabelMe measures from a pixel's corner, and OpenCV from its centre.
    points = np.rint((np.clip(outline.points, -reach, reach) - 0.5) * 2**_SHIFT).astype(np.int32)
    first, second = points[:2].tolist()
    if outline.shape_type == "rectangle":
        low, high = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        cv2.rectangle(mask, low, high, (number,), cv2.FILLED, shift=_SHIFT)
    elif outline.shape_type == "circle":
        radius = round(float(np.hypot(*np.subtract(first, second))))
        cv2.circle(mask, first, radius, (number,), cv2.FILLED, shift=_SHIFT)
    elif outline.shape_type in ("line", "linestrip"):
        cv2.polylines(mask, [points], False, (number,), thickness=2, shift=_SHIFT)
    else:
        cv2.fillPoly(mask, [points], (number,), shift=_SHIFT)


def _check_size(path: Path, found: Shape, image: Shape) -> None:
    if found != image:
        raise InputError(
            f"{path} is {found[1]}×{found[0]} pixels, but its image is {image[1]}×{image[0]}."
        )
