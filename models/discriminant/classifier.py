"""Labels every pixel with a discriminant's int8 graph, a cache-sized tile at a time."""

import math
from functools import partial
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.bands import BandSet
from calibration.crew import share, split
from calibration.cube import Cube
from models.discriminant.export import Settings
from models.findings import INVALID, OFF_PIECE, UNKNOWN, Box, Findings, RunOptions
from models.int8.inputs import InputMap
from models.int8.runtime import TiledRunner
from models.model import Model
from models.projection import project
from models.regions import (
    Labels,
    Mask,
    box_of,
    brightest,
    find_regions,
    piece_outline,
    smooth_labels,
    window,
)

_RIM = np.ones((5, 5), dtype=np.uint8)
_SHADOW_SHARE = 0.006
_CONFIDENCE_PIXELS = 2048
_TILE_PX, _WIDEST_TILE_PX = 61440, 2048
"""Smaller tiles bring threads together at the global lock, and larger ones leave the cache."""


class DiscriminantClassifier:
    def __init__(self, model: Model, bands: BandSet, options: RunOptions) -> None:
        self._classes = model.card.classes
        self._calibrated = model.card.mm_per_px is not None
        self._in_float = options.float_reference
        self._settings = settings = Settings.model_validate(model.card.settings)
        self._projection = projection = project(model.card, bands)
        self._runners = [TiledRunner(model.content, _TILE_PX) for _ in range(options.threads)]
        step = np.array(settings.input_step)
        padding = (0, self._runners[0].input().shape[1] - len(step))
        matrix = np.pad(projection.matrix / step[:, None], (padding, (0, 0)))
        offset = np.pad((projection.offset - settings.input_centre) / step, padding)
        self._input = InputMap(matrix, offset)
        self._sampler = TiledRunner(model.content, _CONFIDENCE_PIXELS)
        self._costs = self._runners[0].output_quantization
        limits = self._costs.quantize(np.add(settings.penalties, settings.unknown_distance))
        self._taught = np.array(settings.taught, dtype=np.uint8)
        self._limits = np.zeros(256, dtype=np.int8)
        self._limits[self._taught] = limits

    def classify(self, cube: Cube) -> Findings:
        piece = piece_outline(brightest(cube.reflectance, len(self._runners)))
        # Pixels along the piece's edge are part wood, part table: they follow their neighbours.
        inside = np.asarray(cv2.erode(piece.view(np.uint8), _RIM), np.uint8)
        labels = np.full(cube.shape, OFF_PIECE, np.uint8)
        if piece.any():
            near = window(box_of(piece))
            crop = Cube(cube.reflectance[:, *near], cube.valid[near], cube.bands)
            cv2.copyTo(self.label_pixels(crop), inside[near], labels[near])
            labels[near] = smooth_labels(labels[near], self._classes, len(self._runners))
        labels[~piece] = OFF_PIECE
        labels[piece > cube.valid] = INVALID
        confidence = partial(self._confidence, cube)
        regions = find_regions(labels, self._classes, confidence, self._settings.min_area_px)
        if not self._calibrated:
            # Nothing evens the light in a photograph, where a board's edge falls into shadow.
            side = 2 * round(_SHADOW_SHARE * max(cube.shape)) + 1
            lit = cv2.erode(inside, np.ones((side, side), dtype=np.uint8))
            regions = [each for each in regions if lit[window(each.box_px)][each.mask].any()]
        return Findings(labels, piece, regions)

    def label_pixels(self, cube: Cube) -> Labels:
        """A class index, `UNKNOWN` or `INVALID` for each pixel, before any filter."""
        if self._in_float:
            return self._label_in_float(cube)
        labels = np.empty(cube.shape, np.uint8)
        rows, columns = cube.shape
        across = split(columns, math.ceil(columns / _WIDEST_TILE_PX))
        height = _TILE_PX // math.ceil(columns / len(across))
        tiles = product([slice(top, top + height) for top in range(0, rows, height)], across)

        def label(runner: TiledRunner) -> None:
            for tile in tiles:
                # One less than "valid" wraps round to 255, which is INVALID.
                unmeasured = cube.valid[tile].view(np.uint8) - np.uint8(1)
                winners = self._winners(runner, cube.reflectance[:, *tile])
                np.bitwise_or(winners.reshape(unmeasured.shape), unmeasured, out=labels[tile])

        share([partial(label, runner) for runner in self._runners], len(self._runners))
        return labels

    def _label_in_float(self, cube: Cube) -> Labels:
        rule = self._settings.discriminant()
        values = cube.reflectance.reshape(len(cube.bands), -1).T
        costs = rule.costs(values @ self._projection.matrix.T + self._projection.offset)
        best = costs.argmin(axis=1)
        far = costs.min(axis=1) - rule.penalties[best] > self._settings.unknown_distance
        labels = np.where(far, np.uint8(UNKNOWN), self._taught[best])
        return np.where(cube.valid, labels.reshape(cube.shape), np.uint8(INVALID))

    def _winners(self, runner: TiledRunner, values: NDArray[np.float32]) -> Labels:
        """Each pixel's best class, or `UNKNOWN`."""
        # numpy's argmin walks pixel by pixel. Whole rows of one class each vectorise.
        costs = cv2.transpose(self._run(runner, values))
        least = costs.min(axis=0)
        best = (costs == least).view(np.uint8)
        best *= self._taught[:, None]
        winners: Labels = best.max(axis=0)
        far = least > cv2.LUT(winners[None], self._limits)[0]
        np.maximum(winners, far.view(np.uint8) * np.uint8(UNKNOWN), out=winners)
        return winners

    def _run(self, runner: TiledRunner, values: NDArray[np.float32]) -> NDArray[np.int8]:
        """(pixel, class) costs of (band, row, column) reflectance, in the runner's own memory."""
        self._input.write(values, runner.input())
        return runner.invoke()[: values[0].size]

    def _confidence(self, cube: Cube, label: int, box: Box, mask: Mask) -> float:
        """The mean posterior of the label's group; for `UNKNOWN`, the share that is unknown."""
        rows, columns = np.nonzero(mask)
        some = np.s_[:: len(rows) // _CONFIDENCE_PIXELS + 1]
        values = cube.reflectance[:, *window(box)][:, rows[some], columns[some]]
        costs = self._run(self._sampler, values[:, None]).copy()
        if label == UNKNOWN:
            return float(
                (costs.min(axis=1) > self._limits[self._taught[costs.argmin(axis=1)]]).mean()
            )
        odds = np.exp(-0.5 * self._costs.dequantize(costs).astype(np.float64))
        group = [self._classes[each].group == self._classes[label].group for each in self._taught]
        return float((odds[:, group].sum(axis=1) / odds.sum(axis=1)).mean())


def bind(model: Model, bands: BandSet, options: RunOptions) -> DiscriminantClassifier:
    return DiscriminantClassifier(model, bands, options)
