"""From class scores to the regions where a defect is likely, at the picture's own resolution."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from models.card import WoodClass
from models.context.framing import View
from models.context.layers import Array, softmax
from models.context.scale import resized
from models.context.scoring import LOGIT_UNIT, Logits, greatest
from models.context.settings import Thresholds
from models.findings import OFF_PIECE, UNKNOWN, Box, Region
from models.regions import Labels, Mask, connected, find_regions, window

_WORTH_A_LOOK = round(-2.5 / LOGIT_UNIT)
"""Where every defect's logit is further than this under clear wood's, nothing is worked out."""
_SURE_SHARE = 0.05


class Flaws:
    """One picture's defects. Probabilities are worked out only in the few patches that need it."""

    def __init__(
        self,
        classes: Sequence[WoodClass],
        logits: Logits,
        view: View,
        stride: int,
        thresholds: Thresholds,
    ) -> None:
        self._classes, self._logits, self._thresholds = classes, logits, thresholds
        defects = [index for index, each in enumerate(classes) if each.role == "defect"]
        self._outputs = [*defects, len(classes)]
        self._labels = np.array([*defects, UNKNOWN], np.uint8)
        self._groups = np.array([*(classes[index].group for index in defects), ""])
        self._cell_px = np.tile(view.scale.xy, 2) * stride
        self._min_area_px = max(1, round(thresholds.min_area_px * math.prod(view.scale.xy)))
        self._patches = self._suspects(view.piece)

    def regions(self, piece: Mask) -> list[Region]:
        """`piece` is at the picture's own resolution."""
        return [region for patch in self._patches for region in self._within(*patch, piece)]

    def _suspects(self, piece: Mask) -> list[tuple[Box, Mask]]:
        logits, strength = self._logits, self._thresholds.strength
        plain = [index for index in range(len(logits)) if index not in self._outputs]
        margin = greatest(logits, self._outputs) - greatest(logits, plain)
        near = (margin > _WORTH_A_LOOK).view(np.uint8)
        near &= resized(piece.view(np.uint8), near.shape)
        # Below this, all the defects together are still less likely than `strength`.
        hopeless = math.log(strength / (1 - strength) / len(self._outputs)) / LOGIT_UNIT
        patches = np.asarray(cv2.dilate(near, np.ones((3, 3), np.uint8)), np.uint8)
        return list(connected(patches, wanted=lambda box: margin[window(box)].max() >= hopeless))

    def _within(self, cells: Box, mask: Mask, piece: Mask) -> list[Region]:
        logits = self._logits[:, *window(cells)] * np.float32(LOGIT_UNIT)
        shares = softmax(logits)[self._outputs] * mask
        flawed = shares.sum(axis=0)
        if flawed.max() < self._thresholds.strength:
            return []
        x0, y0, x1, y1 = np.rint(self._cell_px * cells).astype(int).tolist()
        on_piece = piece[y0:y1, x0:x1]

        def enlarged(values: Array) -> Array:
            size = (max(x1 - x0, 1), max(y1 - y0, 1))
            return np.asarray(cv2.resize(values, size)[: on_piece.shape[0], : on_piece.shape[1]])

        def purity(label: int, box: Box, pixels: Mask) -> float:
            """How sure the network is that the pixels are of this label's group, and no other."""
            group = self._groups == self._groups[self._labels == label]
            own = enlarged(shares[group].sum(axis=0))[window(box)][pixels]
            return float(own.sum() / probability[window(box)][pixels].sum())

        def strength(_: int, box: Box, pixels: Mask) -> float:
            values = probability[window(box)][pixels]
            first = int(len(values) * (1 - _SURE_SHARE))
            return min(1.0, float(np.partition(values, first)[first:].mean()))

        probability = enlarged(flawed)
        inside = (probability > self._thresholds.extent) & on_piece
        if not inside.any():
            return []
        labels: Labels = resized(self._labels[shares.argmax(axis=0)], (y1 - y0, x1 - x0))
        labels = np.where(inside, labels[: inside.shape[0], : inside.shape[1]], np.uint8(OFF_PIECE))
        return [
            replace(region, box_px=tuple(np.add(region.box_px, (x0, y0, x0, y0)).tolist()))
            for region in find_regions(labels, self._classes, strength, self._min_area_px, purity)
            if region.confidence >= self._thresholds.strength
        ]
