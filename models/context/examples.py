"""Labelled images as the network sees them, kept in memory at a byte a value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from models.card import ModelCard, WoodClass
from models.context.framing import Framer, View
from models.context.novelty import clear_of_edge
from models.context.regimen import Regimen
from models.evaluation.defects import marks_of
from models.findings import INVALID, Box
from models.regions import Labels, Mask, box_of
from models.sets import Mark, Sample

UNIT_WEIGHT = 8
_USUAL_AREA_PX = 600
_SURROUND_PX = 4
RIM_PX = 4


@dataclass(frozen=True)
class Example:
    group: str
    view: View
    truth: Labels
    """(row, column, 2): each input pixel's class, and its weight in `UNIT_WEIGHT`s."""
    marks: Sequence[Mark]
    """In the image's own pixels."""
    lessons: Sequence[Mark]
    """The marks that are large enough for the network to see, in input pixels."""
    piece_box: Box


def table_class(classes: Sequence[WoodClass]) -> int:
    roles = [each.role for each in classes]
    return roles.index("background" if "background" in roles else "clear")


def make_example(sample: Sample, card: ModelCard, framer: Framer, regimen: Regimen) -> Example:
    cube, mask = sample.cube(), sample.mask()
    view = framer.view(cube, card.grain, as_taught=True)
    marks = marks_of(sample, mask, card.classes)
    if sample.boxes is not None:
        # Left unlabelled, the corners of boxes fill in, and regions come out too large.
        clear = [each.role for each in card.classes].index("clear")
        mask = np.where(mask == INVALID, np.uint8(clear), mask)
    mask = np.where(cube.valid, mask, np.uint8(INVALID))
    labels = view.scale.reduce_labels(mask, unbiased=regimen.plan.stride == 1)
    _label_edge(labels, view.piece, table_class(card.classes))

    to_input = 1 / np.tile(view.scale.xy, 2)
    scaled = (Mark(mark.label, tuple(to_input * mark.box_px)) for mark in marks)
    lessons = [mark for mark in scaled if mark.area_px >= 2 * regimen.plan.stride**2]
    weights = np.full(labels.shape, UNIT_WEIGHT, np.uint8)
    # Small defects weigh more a pixel than large ones. The wood around each weighs as much as the
    # defect does, or outlines would come out too wide.
    for mark in sorted(lessons, key=lambda mark: -mark.area_px):
        around = mark.box_px + _SURROUND_PX * np.array([-1, -1, 1, 1])
        x0, y0, x1, y1 = around.clip(0).astype(int)
        weight = regimen.defect_weight * min((_USUAL_AREA_PX / mark.area_px) ** 0.5, 2.5)
        weights[y0:y1, x0:x1] = UNIT_WEIGHT * max(weight, 1)
    weights[labels == INVALID] = 0
    truth = np.dstack([labels, weights])
    return Example(sample.group, view, truth, marks, lessons, box_of(view.piece))


def _label_edge(labels: Labels, piece: Mask, table: int) -> None:
    """Nobody paints the table or the very rim, yet an untaught network finds defects there."""
    unlabelled = labels == INVALID
    rim = unlabelled & piece & ~clear_of_edge(piece, piece.shape, 2 * RIM_PX + 1)
    if rim.any():
        away_px, nearest = distance_transform_edt(unlabelled, return_indices=True)
        beside = labels[nearest[0][rim], nearest[1][rim]]
        labels[rim] = np.where(away_px[rim] <= RIM_PX, beside, table)
    labels[unlabelled & ~piece] = table
