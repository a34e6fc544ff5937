"""From a cube to the network's input: the taught scale, exposure and grain, as component scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.bands import BandSet
from calibration.crew import share
from calibration.cube import Cube
from models.card import Grain, ModelCard
from models.context import photographs
from models.context.layers import Array
from models.context.scale import Scale
from models.context.settings import STEPS_PER_SIGMA, Optics
from models.int8.inputs import InputMap
from models.projection import project
from models.regions import Mask, brightest, piece_outline
from models.sets.grain import verticality

_GLANCE_PX = 200
_BLOCK_PX = 4
_STRIP_BLOCKS = 22
_SAWDUST = np.ones((7, 7), np.uint8)
_DARK = 0.18
"""Of the piece's median brightness."""


@dataclass(frozen=True)
class View:
    inputs: NDArray[np.int8]
    """(row, column, component), in the cube's own orientation."""
    blocks: NDArray[np.int8]
    """The inputs' means over blocks of a few pixels, in which the camera's noise averages out."""
    scale: Scale
    piece: Mask
    dark: Mask
    """As dark as the table."""
    grain: Grain
    is_wood: bool
    median: NDArray[np.float64]
    """Of each band over the piece, before any balancing."""


class Framer:
    def __init__(self, card: ModelCard, optics: Optics, bands: BandSet, threads: int = 1) -> None:
        self._card, self._optics, self._threads = card, optics, threads
        projection = project(card, bands)
        whitening = np.array(optics.whitening) * STEPS_PER_SIGMA
        self.matrix = whitening @ projection.matrix
        self.offset = whitening @ (projection.offset - optics.centre)
        """`inputs = matrix @ reflectance + offset`, for a balanced photograph or any other cube."""
        self.usual = None
        if optics.usual:
            # A model of photographs finds its bands by name, and ignores any others.
            names = [name.casefold() for name in bands.names]
            self._taught = [names.index(name.casefold()) for name in card.bands.names]
            self.matrix, self.usual = self.matrix[:, self._taught], np.array(optics.usual)

    def view(self, cube: Cube, grain: Grain | None = None, as_taught: bool = False) -> View:
        """A photograph's scale and grain are judged from the picture, unless it is `as_taught`."""
        optics, bands = self._optics, cube.reflectance
        zoom = (
            self._card.mm_per_px / cube.mm_per_px
            if self._card.mm_per_px and cube.mm_per_px
            else None
        )
        if self.usual is not None:
            bands = bands if self._taught == list(range(len(bands))) else bands[self._taught]
            if not (as_taught or photographs.from_same_camera(cube.shape, optics)):
                glance = Scale.reducing(cube.shape, max(1, cube.valid.size**0.5 // _GLANCE_PX))
                planes = photographs.without_backdrop(glance.reduce(bands), self.usual)
                piece = _lay_of(planes, sweep=True)[0]
                grain = grain or ("vertical" if verticality(planes) > 0 else "horizontal")
                zoom = zoom or photographs.magnification(cube.shape, piece, grain, optics)
        scale = Scale.reducing(cube.shape, optics.reduction * (zoom or 1))
        planes = scale.reduce(bands, self._threads)
        if self.usual is None:
            inputs, blocks, jobs = self._plan_inputs(planes, 1)
            jobs.insert(0, partial(_lay_of, planes))
            piece, dark, median = share(jobs, self._threads)[0]
        else:
            planes = photographs.without_backdrop(planes, self.usual)
            piece, dark, median = _lay_of(planes, sweep=True)
            inputs, blocks, jobs = self._plan_inputs(planes, self.usual / median)
            share(jobs, self._threads)
        is_wood = self.usual is None or photographs.could_be_wood(median, self.usual)
        return View(inputs, blocks, scale, piece, dark, grain or self._card.grain, is_wood, median)

    def _plan_inputs(
        self, planes: Array, gain: Any
    ) -> tuple[NDArray[np.int8], NDArray[np.int8], list[Callable[[], Any]]]:
        """A view's `inputs` and `blocks`, and the jobs that fill them."""
        (_, rows, columns), count = planes.shape, len(self.matrix)
        side, input_map = min(_BLOCK_PX, rows, columns), InputMap(self.matrix * gain, self.offset)
        inputs = np.empty((rows, columns, count), np.int8)
        blocks = np.empty((rows // side, columns // side, count), np.int8)

        def fill(top: int) -> None:
            strip = inputs[top : top + side * _STRIP_BLOCKS]
            input_map.write(planes[:, top : top + len(strip)], strip.reshape(-1, count))
            if (means := blocks[top // side :][:_STRIP_BLOCKS]).size:
                means[:] = _block_means(strip, side)

        return inputs, blocks, [partial(fill, top) for top in range(0, rows, side * _STRIP_BLOCKS)]


def _block_means(values: NDArray[np.int8], side: int) -> NDArray[np.int8]:
    rows, columns = values.shape[0] // side, values.shape[1] // side
    unsigned = values[: rows * side, : columns * side].view(np.uint8) ^ 128
    means: Any = cv2.resize(unsigned, (columns, rows), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(means ^ 128).view(np.int8)


def _lay_of(planes: Array, sweep: bool = False) -> tuple[Mask, Mask, NDArray[np.float64]]:
    """A view's `piece`, `dark` and `median`. Unless swept, sawdust would stretch the outline."""
    brightness = brightest(planes)
    swept = cv2.morphologyEx(brightness, cv2.MORPH_OPEN, _SAWDUST) if sweep else brightness
    piece = piece_outline(swept)
    median = photographs.median_colour(planes, piece)
    return piece, brightness < float(_DARK * median.max()), median
