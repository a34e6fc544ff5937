"""Between a picture's pixels and the coarser ones that the network sees."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from calibration.crew import share
from models.context.layers import Array
from models.regions import Labels

MAX_INPUT_PX = 4_000_000
"""A larger picture is reduced further, which bounds time and memory."""
_MAX_ENLARGEMENT = 3


@dataclass(frozen=True)
class Scale:
    """Shapes are (rows, columns)."""

    full: tuple[int, int]
    covered: tuple[int, int]
    """Whole blocks are several times quicker to average, so odd rows and columns are left off."""
    small: tuple[int, int]

    @classmethod
    def reducing(cls, full: tuple[int, int], reduction: float) -> Self:
        """About `reduction` pixels to one, each way."""
        rows, columns = full
        reduction = max(reduction, 1 / _MAX_ENLARGEMENT, (rows * columns / MAX_INPUT_PX) ** 0.5)
        whole = max(1, round(reduction))
        if abs(reduction / whole - 1) < 0.05 and min(full) >= whole:
            small = (rows // whole, columns // whole)
            return cls(full, (small[0] * whole, small[1] * whole), small)
        return cls(
            full, full, (max(1, round(rows / reduction)), max(1, round(columns / reduction)))
        )

    @property
    def xy(self) -> tuple[float, float]:
        """Full pixels to a small one, along x and along y."""
        return self.covered[1] / self.small[1], self.covered[0] / self.small[0]

    def reduce(self, planes: Array, threads: int = 1) -> Array:
        """(band, row, column) means."""
        if self.small == self.full:
            return planes
        method = cv2.INTER_AREA if self.xy[0] > 1 else cv2.INTER_CUBIC
        small = np.empty((len(planes), *self.small), np.float32)
        jobs = [
            partial(cv2.resize, plane, self.small[::-1], dst=out, interpolation=method)
            for plane, out in zip(
                planes[:, : self.covered[0], : self.covered[1]], small, strict=True
            )
        ]
        share(jobs, threads)
        return small

    def reduce_labels(self, labels: Labels, unbiased: bool = False) -> Labels:
        """An even block has no centre pixel, so one beside it is taken: always on the same side,
        or, if `unbiased`, on opposite sides in turn."""
        covered = labels[: self.covered[0], : self.covered[1]]
        small = resized(covered, self.small)
        if unbiased:
            other = resized(covered[::-1, ::-1], self.small)[::-1, ::-1]
            small[::2, ::2], small[1::2, 1::2] = other[::2, ::2], other[1::2, 1::2]
        return small

    def enlarge_labels(self, labels: Labels) -> Labels:
        below, right = self.full[0] - self.covered[0], self.full[1] - self.covered[1]
        large = resized(labels, self.covered)
        return np.asarray(cv2.copyMakeBorder(large, 0, below, 0, right, cv2.BORDER_REPLICATE))


def resized(labels: Labels, shape: tuple[int, ...]) -> Labels:
    """The label at each new pixel's centre."""
    return np.asarray(cv2.resize(labels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
