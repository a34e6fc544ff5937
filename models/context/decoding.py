"""From class scores to findings, overruling the network where the material cannot be wood."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from calibration.crew import both
from models.card import WoodClass
from models.context.flaws import Flaws
from models.context.framing import View
from models.context.novelty import Appearance, clear_of_edge
from models.context.scale import resized
from models.context.scoring import LOGIT_UNIT, Logits, greatest
from models.context.settings import Familiar, Thresholds
from models.findings import OFF_PIECE, UNKNOWN, UNKNOWN_NAME, Findings
from models.regions import Labels, Mask, piece_outline, window

_CERTAIN = round(40 / LOGIT_UNIT)
_NOTCH_PX = 21
"""A gap counts unless it is within half this of the outline, where an edge is merely uneven."""


class Decoder:
    def __init__(
        self, classes: Sequence[WoodClass], stride: int, familiar: Familiar, threads: int = 1
    ) -> None:
        self._classes, self._stride, self._familiar = classes, stride, familiar
        self._threads = threads
        self._plain = [index for index, each in enumerate(classes) if each.role != "defect"]
        self._numbers = {each.name: index for index, each in enumerate(classes)}
        self._numbers[UNKNOWN_NAME] = UNKNOWN

    def findings(self, logits: Logits, view: View, thresholds: Thresholds) -> Findings:
        """Overwrites `logits` where the material cannot be clear wood."""
        view = self._without_background(logits, view)
        appearance = Appearance.of(view)
        if not view.is_wood or appearance.figure < self._familiar.least_figure:
            piece = _full_size_piece(view)
            return Findings(np.where(piece, np.uint8(UNKNOWN), np.uint8(OFF_PIECE)), piece, [])
        if (far := appearance.distances > self._familiar.gamut).any():
            logits[-1][resized(far.view(np.uint8), logits.shape[1:]) > 0] = _CERTAIN
        self._open_gaps(logits, view)
        flaws, piece = both(
            lambda: Flaws(self._classes, logits, view, self._stride, thresholds),
            lambda: _full_size_piece(view),
            self._threads,
        )
        regions, labels = both(
            lambda: flaws.regions(piece),
            lambda: self._plain_labels(logits, view, piece),
            self._threads,
        )
        for region in regions:
            labels[window(region.box_px)][region.mask] = self._numbers[region.label]
        return Findings(labels, piece, regions, view.grain)

    def _plain_labels(self, logits: Logits, view: View, piece: Mask) -> Labels:
        """The likeliest class that is no defect. Scores are enlarged first, for smooth borders."""
        first, *others = self._plain
        labels = np.full(view.scale.covered, first, np.uint8)
        best: Any = 0
        for index in others:
            lead = cv2.resize(logits[index] - logits[first], labels.shape[::-1])
            wins = (lead > best).view(np.uint8)
            wins *= np.uint8(index)
            np.maximum(labels, wins, out=labels)  # Classes come in rising order.
            best = np.maximum(best, lead, out=lead)
        labels = view.scale.enlarge_labels(labels)
        labels[~piece] = OFF_PIECE
        return labels

    def _without_background(self, logits: Logits, view: View) -> View:
        """A taught background narrows the outline, and shows through holes, which are unknown."""
        taught = [index for index in self._plain if self._classes[index].role == "background"]
        if not taught:
            return view
        others = [index for index in range(len(logits)) if index not in taught]
        wood = (greatest(logits, others) >= greatest(logits, taught)).view(np.uint8)
        outline = piece_outline(wood & resized(view.piece.view(np.uint8), wood.shape))
        logits[-1][clear_of_edge(outline, wood.shape, 7) > wood] = _CERTAIN
        return replace(view, piece=resized(outline.view(np.uint8), view.piece.shape).view(np.bool_))

    def _open_gaps(self, logits: Logits, view: View) -> None:
        """Where the table shows within the outline, only the defect's name is left to choose."""
        dark = (view.dark & view.piece).view(np.uint8)
        gaps = np.asarray(
            cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8
        )
        if gaps.any():
            gaps &= clear_of_edge(view.piece, gaps.shape, _NOTCH_PX)
            rows, columns = np.nonzero(resized(gaps, logits.shape[1:]))
            logits[np.c_[self._plain], rows, columns] = -_CERTAIN


def _full_size_piece(view: View) -> Mask:
    return view.scale.enlarge_labels(view.piece.view(np.uint8)).view(np.bool_)
