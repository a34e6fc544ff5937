"""Checks that do not trust the network: it gives some answer for anything, wood or not."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from models.context.framing import View
from models.context.layers import Array
from models.context.scale import resized
from models.context.settings import STEPS_PER_SIGMA, Familiar
from models.regions import Mask

_GAMUT_MARGIN = 1.25
_FIGURE_MARGIN = 0.3


@dataclass(frozen=True)
class Appearance:
    """A piece, block by block."""

    distances: Array
    """From the taught wood's centre, in standard deviations; 0 off the piece and on its edge."""
    figure: float
    """The mean step in the first component from one block to the next. Card and steel have none."""

    @classmethod
    def of(cls, view: View) -> Self:
        values = view.blocks / np.float32(STEPS_PER_SIGMA)
        inside = clear_of_edge(view.piece, values.shape[:2])
        first = values[..., 0]
        steps = np.abs(first[1:, 1:] - first[:-1, :-1])[inside[1:, 1:] & inside[:-1, :-1]]
        distances = np.sqrt(np.einsum("rck,rck->rc", values, values)) * inside
        return cls(distances, float(steps.mean()) if steps.size else 0.0)


def familiar_from(views: Iterable[View]) -> Familiar:
    seen = [(float(each.distances.max()), each.figure) for each in map(Appearance.of, views)]
    furthest, figures = np.transpose(seen)
    return Familiar(
        gamut=_GAMUT_MARGIN * max(1.0, np.quantile(furthest, 0.99)),
        least_figure=_FIGURE_MARGIN * np.quantile(figures, 0.05),
    )


def clear_of_edge(piece: Mask, shape: tuple[int, ...], side: int = 3) -> Mask:
    """On a grid of this shape, the cells with nothing but piece in a square around them."""
    cells = resized(piece.view(np.uint8), shape)
    return np.asarray(cv2.erode(cells, np.ones((side, side), np.uint8))) > 0
