"""From class scores to regions and labels, at the picture's own resolution."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from calibration.crew import both
from models.card import WoodClass
from models.context.framing import View
from models.context.layers import Array, softmax
from models.context.novelty import Appearance, clear_of_edge
from models.context.scale import resized
from models.context.scoring import LOGIT_SHARES, Logits
from models.context.settings import LOGIT_STEP, Familiar, Thresholds
from models.findings import OFF_PIECE, UNKNOWN, UNKNOWN_NAME, Box, Findings, Region
from models.regions import Labels, Mask, connected, find_regions, piece_outline, window

_UNIT = LOGIT_STEP / LOGIT_SHARES
_WORTH_A_LOOK = round(-2.5 / _UNIT)
"""Where every defect's logit is further than this under clear wood's, nothing is worked out."""
_CERTAIN = round(40 / _UNIT)
_NOTCH_PX = 21
"""A gap counts unless it is within half this of the outline, where an edge is merely uneven."""
_SURE_SHARE = 0.05


class Decoder:
    def __init__(
        self, classes: Sequence[WoodClass], stride: int, familiar: Familiar, threads: int = 1
    ) -> None:
        self._classes, self._stride, self._familiar = classes, stride, familiar
        self._threads = threads
        self._plain = [index for index, each in enumerate(classes) if each.role != "defect"]
        self._flaws = [index for index in range(len(classes) + 1) if index not in self._plain]
        self._flaw_labels = np.array([*self._flaws[:-1], UNKNOWN], np.uint8)
        self._groups = np.array([*(classes[index].group for index in self._flaws[:-1]), ""])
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
        suspects, piece = both(
            lambda: self._suspects(logits, view, thresholds.strength),
            lambda: _full_size_piece(view),
            self._threads,
        )
        regions, labels = both(
            lambda: [
                region
                for each in suspects
                for region in self._within(*each, logits, view, piece, thresholds)
            ],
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
        wood = (_greatest(logits, others) >= _greatest(logits, taught)).view(np.uint8)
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

    def _suspects(self, logits: Logits, view: View, strength: float) -> list[tuple[Box, Mask]]:
        """The patches of cells that may hold a region."""
        margin = _greatest(logits, self._flaws) - _greatest(logits, self._plain)
        near = (margin > _WORTH_A_LOOK).view(np.uint8)
        near &= resized(view.piece.view(np.uint8), near.shape)
        # Below this, all the defects together are still less likely than `strength`.
        hopeless = math.log(strength / (1 - strength) / len(self._flaws)) / _UNIT
        return [
            (box, mask)
            for box, mask in connected(np.asarray(cv2.dilate(near, np.ones((3, 3), np.uint8))))
            if margin[window(box)].max() >= hopeless
        ]

    def _within(
        self,
        cells: Box,
        mask: Mask,
        logits: Logits,
        view: View,
        piece: Mask,
        thresholds: Thresholds,
    ) -> list[Region]:
        shares = softmax(logits[:, *window(cells)] * np.float32(_UNIT))[self._flaws] * mask
        flawed = shares.sum(axis=0)
        if flawed.max() < thresholds.strength:
            return []
        cell_px = np.tile(view.scale.xy, 2) * self._stride
        x0, y0, x1, y1 = np.rint(cell_px * cells).astype(int).tolist()
        on_piece = piece[y0:y1, x0:x1]

        def enlarged(values: Array) -> Array:
            size = (max(x1 - x0, 1), max(y1 - y0, 1))
            return np.asarray(cv2.resize(values, size)[: on_piece.shape[0], : on_piece.shape[1]])

        def share_of(label: int, box: Box, pixels: Mask) -> float:
            """How sure the network is that the pixels are of this label's group, and no other."""
            group = self._groups == self._groups[self._flaw_labels == label]
            own = enlarged(shares[group].sum(axis=0))[window(box)][pixels]
            return float(own.sum() / probability[window(box)][pixels].sum())

        def strength(_: int, box: Box, pixels: Mask) -> float:
            values = probability[window(box)][pixels]
            first = int(len(values) * (1 - _SURE_SHARE))
            return min(1.0, float(np.partition(values, first)[first:].mean()))

        probability = enlarged(flawed)
        inside = (probability > thresholds.extent) & on_piece
        if not inside.any():
            return []
        labels: Labels = resized(self._flaw_labels[shares.argmax(axis=0)], (y1 - y0, x1 - x0))
        labels = np.where(inside, labels[: inside.shape[0], : inside.shape[1]], np.uint8(OFF_PIECE))
        min_area_px = max(1, round(thresholds.min_area_px * math.prod(view.scale.xy)))
        return [
            replace(region, box_px=tuple(np.add(region.box_px, (x0, y0, x0, y0)).tolist()))
            for region in find_regions(labels, self._classes, strength, min_area_px, share_of)
            if region.confidence >= thresholds.strength
        ]


def _full_size_piece(view: View) -> Mask:
    return view.scale.enlarge_labels(view.piece.view(np.uint8)).view(np.bool_)


def _greatest(logits: Logits, classes: Sequence[int]) -> Logits:
    best: Logits = logits[classes[0]].copy()
    for index in classes[1:]:
        np.maximum(best, logits[index], out=best)
    return best
