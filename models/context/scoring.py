"""Running the network over a whole picture, in int8 or in float."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from models.context.layers import Array, Convolution
from models.context.network import Plan, forward
from models.context.settings import LOGIT_STEP, STEPS_PER_SIGMA
from models.int8.runtime import Runner

Logits = NDArray[np.int16]
"""(class, row, column), in `LOGIT_UNIT`s. The last class is foreign."""
_MOST_VIEWS = 4
LOGIT_UNIT = LOGIT_STEP / _MOST_VIEWS

Network = Callable[[NDArray[np.int8]], NDArray[np.int8 | np.int16]]
"""From (row, column, component) input to (class, row, column) logits, in `LOGIT_STEP`s."""

WHOLE_PX = 200_000
"""LiteRT takes about 170 bytes for each input pixel, so larger inputs go in tiles."""
TILE_SIDE_PX = 384

_MIRRORS = ((-1, (-1, -1)), (1, (1, -1)), (0, (-1, 1)))
"""OpenCV's flip code, and the steps down and across that undo it."""
_FLOAT_LIMIT = 2**9


class Int8Network:
    def __init__(self, content: bytes, threads: int) -> None:
        self._content, self._threads = content, threads
        self._ready: tuple[tuple[int, ...], Runner] | None = None

    def __call__(self, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
        if self._ready is None or self._ready[0] != inputs.shape:
            self._ready = None  # frees the old arena first
            self._ready = inputs.shape, Runner(self._content, (1, *inputs.shape), self._threads)
        runner = self._ready[1]
        runner.input()[0] = inputs
        logits = runner.invoke()[0]
        by_class = cv2.transpose(logits.reshape(-1, logits.shape[2]))
        return np.asarray(by_class, np.int8).reshape(-1, *logits.shape[:2])


def float_network(layers: Sequence[Convolution]) -> Network:
    def run(inputs: NDArray[np.int8]) -> NDArray[np.int16]:
        x: Array = np.ascontiguousarray(inputs.transpose(2, 0, 1)[:, None], np.float32)
        x /= STEPS_PER_SIGMA
        kinds = [layer.kind for layer in layers]
        logits = forward(kinds, x, lambda index, x: layers[index](x), np.add)[:, 0]
        return np.asarray(np.rint(logits / LOGIT_STEP).clip(-_FLOAT_LIMIT, _FLOAT_LIMIT), np.int16)

    return run


def score(network: Network, inputs: NDArray[np.int8], plan: Plan, views: int, turn: bool) -> Logits:
    """The mean over 1, 2 or 4 mirror images. `turn` swaps rows and columns for the network."""
    if turn:
        turned = np.ascontiguousarray(inputs.transpose(1, 0, 2))
        return np.ascontiguousarray(score(network, turned, plan, views, False).transpose(0, 2, 1))
    rows, columns = inputs.shape[:2]
    below, right = plan.round_up(rows) - rows, plan.round_up(columns) - columns
    padded = np.atleast_3d(cv2.copyMakeBorder(inputs, 0, below, 0, right, cv2.BORDER_REPLICATE))
    run = partial(_in_tiles, network, plan, _MOST_VIEWS // views)
    total = run(padded)
    for flip, (down, across) in _MIRRORS[: views - 1]:
        total += run(np.atleast_3d(cv2.flip(padded, flip)))[:, ::down, ::across]
    return total[:, : -(-rows // plan.stride), : -(-columns // plan.stride)]


def greatest(logits: Logits, classes: Sequence[int]) -> Logits:
    """(row, column): the highest of these classes' logits."""
    best: Logits = logits[classes[0]].copy()
    for index in classes[1:]:
        np.maximum(best, logits[index], out=best)
    return best


def _in_tiles(network: Network, plan: Plan, weight: int, inputs: NDArray[Any]) -> Logits:
    """Tiles of one size, which overlap by all that a pixel sees, give the whole's result."""
    rows, columns = inputs.shape[:2]
    longest = max(rows, columns) if rows * columns <= WHOLE_PX else TILE_SIDE_PX
    logits = None
    for y, x in product(_cuts(plan, rows, longest), _cuts(plan, columns, longest)):
        tile = network(inputs[y.taken, x.taken])[:, y.kept, x.kept]
        if logits is None:
            logits = np.empty((len(tile), rows // plan.stride, columns // plan.stride), np.int16)
        np.multiply(tile, weight, out=logits[:, y.place, x.place], dtype=np.int16)
    assert logits is not None
    return logits


class _Cut(NamedTuple):
    """One tile along one axis."""

    taken: slice
    """Of the input."""
    kept: slice
    """Of the tile's result."""
    place: slice
    """Where that goes in the whole's."""


def _cuts(plan: Plan, side: int, longest: int) -> Iterator[_Cut]:
    own = plan.round_up(math.ceil(side / math.ceil(side / longest)))
    reach = plan.round_up(plan.reach)
    size = min(own + reach * (1 if 2 * own >= side else 2), side)

    def cells(first_px: int) -> slice:
        return slice(first_px // plan.stride, (first_px + own) // plan.stride)

    for first in range(0, side, own):
        start = min(max(first - reach, 0), side - size)
        yield _Cut(slice(start, start + size), cells(first - start), cells(first))
