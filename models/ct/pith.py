"""The pith: the point that the growth rings curve around, and that knots and checks aim at."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.ct.outline import BrightGround, Outline, Plane, find_outline, resized
from models.regions import box_of, window

Point = NDArray[np.float64]

_RADIUS_PX = 160
"""The log is resampled to this radius, and the sizes below are pixels of that picture."""
_CELL_PX = 4
"""The grid of the search over the whole log."""
_VOTE_CELLS = 30
_REFINING_PX = (24, 12)
"""Outer rings are eccentric, so the last word goes to ever nearer ones."""


def find_pith(values: Plane, outline: Outline) -> tuple[float, float]:
    """x and y in pixels of the slice, which may have any grey scale."""
    box = window(box_of(outline.mask))
    factor = _RADIUS_PX / outline.radius_px
    cosine, sine = _edge_normals(resized(values[box], factor))
    point = _best_cell(cosine, sine, outline.mask[box])
    for reach_px in _REFINING_PX:
        point = _meeting_point(cosine, sine, point, reach_px)
    x, y = (point + 0.5) / factor - 0.5 + (box[1].start, box[0].start)
    return float(x), float(y)


def locate_pith(values: Plane) -> tuple[float, float]:
    """The pith of a slice, or of a photograph of a log's end on a dark or a white ground."""
    try:
        return find_pith(values, find_outline(values))
    except BrightGround:
        return find_pith(-values, find_outline(-values))


def structure_tensor(grey: Plane) -> tuple[Plane, Plane, Plane]:
    """Local gradient energy, and its parts as cos 2φ and sin 2φ of the gradient's direction φ."""
    smooth = cv2.GaussianBlur(grey, (5, 5), 0.7)
    dx = cv2.Scharr(smooth, cv2.CV_32F, 1, 0, scale=1 / 32)
    dy = cv2.Scharr(smooth, cv2.CV_32F, 0, 1, scale=1 / 32)
    xx, yy, xy = (
        np.asarray(cv2.GaussianBlur(product, (7, 7), 1.5), np.float32)
        for product in (dx * dx, dy * dy, dx * dy)
    )
    return xx + yy, xx - yy, xy + xy


def _edge_normals(grey: Plane) -> tuple[Plane, Plane]:
    """cos 2φ and sin 2φ times the edge's coherence: a faint ring counts as much as a bold one."""
    energy, cosine, sine = structure_tensor(grey)
    energy += 0.2 * np.median(energy[::6, ::6]) + 1e-20
    return cosine / energy, sine / energy


def _best_cell(cosine: Plane, sine: Plane, mask: NDArray[np.bool_]) -> Point:
    """Every edge votes for every cell, by four convolutions.

    The second harmonic rewards edges that run round a cell. The fourth also rewards edges that
    aim at it, so that a whorl of knots helps where it has bent the rings.
    """
    rows, columns = cosine.shape
    size = max(columns // _CELL_PX, 1), max(rows // _CELL_PX, 1)
    inside = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_AREA)
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    strength = np.sqrt(cosine * cosine + sine * sine) + 1e-6
    doubled: tuple[Any, Any] = (
        (cosine * cosine - sine * sine) / strength,
        2 * cosine * sine / strength,
    )
    score = np.zeros(depth.shape, np.float32)
    for part, kernel in zip((cosine, sine, *doubled), _vote_kernels(), strict=True):
        cells = cv2.resize(part, size, interpolation=cv2.INTER_AREA) * (depth > 1)
        score += cv2.filter2D(cells, -1, kernel, borderType=cv2.BORDER_CONSTANT)
    # A knot cut across has rings of its own; the pith is the deeper of two such centres.
    score = (score.clip(min=0) + 1e-6) * np.minimum(depth, 0.8 * depth.max())
    cell = np.array(cv2.minMaxLoc(score)[3], np.float64)
    return np.asarray((cell + 0.5) * (columns, rows) / size - 0.5)


@cache
def _vote_kernels() -> list[Plane]:
    y, x = np.mgrid[-_VOTE_CELLS : _VOTE_CELLS + 1, -_VOTE_CELLS : _VOTE_CELLS + 1]
    distance, bearing = np.hypot(x, y), np.arctan2(y, x)
    weight = (distance > 0) * np.clip((_VOTE_CELLS - distance) / 10, 0, 1) / (distance + 1.5)
    return [
        (weight * wave(harmonic * bearing)).astype(np.float32)
        for harmonic in (2, 4)
        for wave in (np.cos, np.sin)
    ]


def _meeting_point(cosine: Plane, sine: Plane, point: Point, reach_px: int) -> Point:
    """Where the normals of nearby rings meet: least squares, reweighted against stray edges."""
    left, top = np.maximum(np.round(point).astype(int) - reach_px, 0)
    box = np.s_[top : top + 2 * reach_px + 1, left : left + 2 * reach_px + 1]
    y, x = np.indices(cosine[box].shape).reshape(2, -1) + np.array([[top], [left]])
    cosine, sine = cosine[box].ravel(), sine[box].ravel()
    strength, normal = cosine * cosine + sine * sine, np.arctan2(sine, cosine) / 2
    tangents = np.stack([-np.sin(normal), np.cos(normal)])
    offsets = tangents[0] * x + tangents[1] * y
    for _ in range(6):
        distance2 = (x - point[0]) ** 2 + (y - point[1]) ** 2
        miss2 = (point @ tangents - offsets) ** 2 / (distance2 + 9)
        nearness = np.maximum(1 - distance2 / reach_px**2, 0) / np.sqrt(distance2 + 25)
        weighted = tangents * (strength * nearness / (1 + 10 * miss2) ** 2)
        matrix = weighted @ tangents.T
        # Holds the point still in any direction about which the rings say nothing.
        drag = 0.01 * np.trace(matrix) + 1e-9
        point = np.linalg.solve(matrix + drag * np.eye(2), weighted @ offsets + drag * point)
    return point
