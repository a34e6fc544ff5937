"""From pixel labels to regions: the piece's outline, a majority filter and connected defects."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.crew import share, split
from models.card import WoodClass
from models.findings import UNKNOWN, UNKNOWN_NAME, Box, Region

Labels = NDArray[np.uint8]
Mask = NDArray[np.bool_]

Confidence = Callable[[int, Box, Mask], float]
"""How sure the classifier is of a label, over the pixels of a mask within a box."""

_TABLE_SHARE = 0.2
_BRIGHTEST_TABLE = 0.06
_LEVEL_STEPS = 160
_REACH_PX = 2
_NEIGHBOURS = sorted(product(range(5), repeat=2), key=lambda at: math.dist(at, (2, 2)))
"""The places in a 5×5 window, nearest its centre first."""
_SPLIT_CONFIDENCE = 0.9
_STRIP_PX = 1 << 17


def brightest(planes: NDArray[np.float32], threads: int = 1) -> NDArray[np.float32]:
    """Each pixel's brightest band."""
    result = np.empty(planes.shape[1:], np.float32)
    strips = split(len(result), math.ceil(result.size / _STRIP_PX))
    share([partial(planes[:, rows].max, axis=0, out=result[rows]) for rows in strips], threads)
    return result


def piece_outline(brightness: NDArray[Any]) -> Mask:
    """The convex outline of what is brighter than the dark table or conveyor.

    `brightness` is (row, column) reflectance, best each pixel's brightest band. Convex, so that a
    hole, a split or a dark knot that breaks the edge is on the piece. Small bright things apart
    from it, such as chips or the reference patch, are left out.
    """
    level = max(float(np.percentile(brightness[::8, ::8], 96)), _BRIGHTEST_TABLE)
    steps = cv2.convertScaleAbs(brightness, alpha=_LEVEL_STEPS / level)
    table = _LEVEL_STEPS * max(_TABLE_SHARE, _BRIGHTEST_TABLE / level)
    # The lens blurs the edge, which truly lies at half the height of the wood beside it.
    least = cv2.max(cv2.dilate(steps, np.ones((5, 5), np.uint8)) // 2, np.full_like(steps, table))
    bright: Any = np.greater(steps, least).view(np.uint8)
    bright = cv2.morphologyEx(bright, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    outline = np.zeros(brightness.shape, dtype=np.uint8)
    if contours:
        areas = [cv2.contourArea(contour) for contour in contours]
        small = 0.1 * max(areas)
        parts = [contour for contour, area in zip(contours, areas, strict=True) if area >= small]
        cv2.fillConvexPoly(outline, cv2.convexHull(np.concatenate(parts)), (1,))
    return outline.view(np.bool_)


def majority_filter(labels: Labels, voters: Sequence[int], size: int = 5) -> Labels:
    """Each pixel takes the commonest of the `voters` labels in its window of up to 11×11.

    A tie goes to the pixel's own label, else to the later voter. Unlike a median, this never
    invents a class that lies between two others. A pixel with no voter near keeps its label.
    """
    result = labels.copy()
    best = np.zeros_like(labels)
    for label in voters:
        own = (labels == label).view(np.uint8)
        x, y, width, height = cv2.boundingRect(own)
        if width == 0:
            continue
        reach = size // 2
        near = np.s_[max(y - reach, 0) : y + height + reach, max(x - reach, 0) : x + width + reach]
        votes: Any = cv2.boxFilter(
            own[near], -1, (size, size), normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        votes += votes
        votes += own[near]
        wins = (votes >= best[near]) & (votes > 0)
        np.maximum(best[near], votes, out=best[near])
        result[near] += (np.uint8(label) - result[near]) * wins.view(np.uint8)
    return result


def smooth_labels(labels: Labels, classes: Sequence[WoodClass], threads: int = 1) -> Labels:
    """A 5×5 majority filter over groups of classes, and `UNKNOWN`.

    Voting by class would split the votes of earlywood and latewood, and let every defect grow.
    A pixel that changes group takes the class of the nearest pixel in its new group.
    """
    table = np.arange(256, dtype=np.uint8)
    keys = [each.group if each.role == "defect" else each.role for each in classes]
    table[: len(classes)] = [keys.index(key) for key in keys]
    voters = [*sorted(set(table[: len(classes)].tolist())), UNKNOWN]

    def smooth(rows: slice) -> Labels:
        top = max(rows.start - _REACH_PX, 0)
        part = _smoothed(labels[top : rows.stop + _REACH_PX], table, voters)
        return part[rows.start - top : rows.stop - top]

    jobs = [partial(smooth, rows) for rows in split(len(labels), threads)]
    return np.concatenate(share(jobs, threads))


def _smoothed(labels: Labels, group_of: Labels, voters: Sequence[int]) -> Labels:
    groups = np.asarray(cv2.LUT(labels, group_of), np.uint8)
    winners = majority_filter(groups, voters, 2 * _REACH_PX + 1)
    rows, columns = np.divmod(np.flatnonzero(winners != groups), labels.shape[1])
    around = np.pad(labels, _REACH_PX, mode="edge")
    result = labels.copy()
    for down, right in _NEIGHBOURS[1:]:
        near = around[down:, right:][rows, columns]
        fits = group_of[near] == winners[rows, columns]
        result[rows[fits], columns[fits]] = near[fits]
        if fits.all():
            break
        rows, columns = rows[~fits], columns[~fits]
    return result


def find_regions(
    labels: Labels,
    classes: Sequence[WoodClass],
    confidence: Confidence,
    min_area_px: int,
    purity: Confidence | None = None,
) -> list[Region]:
    """Connected defects and unknown material of at least `min_area_px`.

    A patch of mixed classes is one defect, named by its commonest class, unless it holds solid
    and confident parts of different groups, such as a knot inside a stain. Where `confidence`
    does not say how sure a part's name is, `purity` does.
    """
    group_names = sorted({each.group for each in classes if each.role == "defect"})
    groups = np.zeros(256, dtype=np.uint8)
    for index, each in enumerate(classes):
        if each.role == "defect":
            groups[index] = 1 + group_names.index(each.group)
    groups[UNKNOWN] = UNKNOWN
    grouped: Any = cv2.LUT(labels, groups)

    def commonest(box: Box, mask: Mask) -> int:
        return int(np.bincount(labels[window(box)][mask]).argmax())

    def parts_of(box: Box, mask: Mask) -> list[tuple[int, Box, Mask]]:
        inside = grouped[window(box)] * mask
        present = np.flatnonzero(np.bincount(inside[mask]) >= min_area_px)
        solid = [
            (commonest(*part), *part)
            for group in (present if len(present) > 1 else ())
            for part in connected(_solid(inside == group), min_area_px, box[:2])
        ]
        sure = [part for part in solid if (purity or confidence)(*part) >= _SPLIT_CONFIDENCE]
        covered = sum(np.count_nonzero(part[2]) for part in sure)
        if len({part[0] for part in sure}) > 1 and covered >= 0.6 * np.count_nonzero(mask):
            return sure
        return [(commonest(box, mask), box, mask)]

    return [
        Region(
            UNKNOWN_NAME if label == UNKNOWN else classes[label].name,
            box,
            mask,
            confidence(label, box, mask),
        )
        for patch in connected(grouped, min_area_px)
        for label, box, mask in parts_of(*patch)
    ]


def connected(
    image: Labels,
    min_area_px: int = 1,
    origin: tuple[int, int] = (0, 0),
    wanted: Callable[[Box], bool] = lambda _: True,
) -> Iterator[tuple[Box, Mask]]:
    """The box and pixels of each 8-connected non-zero patch; boxes are moved by `origin` (x, y).

    One contour pass is far quicker than labelling every pixel of a mostly clear piece.
    """
    contours, hierarchy = cv2.findContours(image, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index, contour in enumerate(contours):
        x, y, width, height = cv2.boundingRect(contour)
        left, top = x + origin[0], y + origin[1]
        box = (left, top, left + width, top + height)
        if hierarchy[0, index, 3] >= 0 or width * height < min_area_px or not wanted(box):
            continue
        patch = (image[y : y + height, x : x + width] > 0).view(np.uint8)
        cv2.floodFill(patch, None, (contour[0, 0] - (x, y)).tolist(), (2,), flags=8)
        mask = patch == 2
        if np.count_nonzero(mask) >= min_area_px:
            yield box, mask


def box_of(mask: Mask) -> Box:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


def window(box: Box) -> tuple[slice, slice]:
    """The index of a box's pixels in a (row, column) array."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def _solid(mask: Mask) -> Labels:
    """Drops the thin rims of mixed pixels that run along every border between two materials."""
    opened: Any = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return np.asarray(opened, dtype=np.uint8)
