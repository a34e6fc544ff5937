"""A scan, whatever it was stored as, and the checks that every kind of it shares."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivers.errors import InputError
from models.ct.outline import Plane

MAX_SLICES = 20_000
MAX_SIDE_PX = 4096
MIN_SIDE_PX = 32
_AIR_HU = -1000
_SQUARE_WITHIN = 0.02
_CIRCLE = np.exp(1j * np.radians(np.arange(360)))


@dataclass(frozen=True)
class Scan:
    """One slice, or one log's slices in order. They are read only as they are asked for."""

    path: Path
    names: Sequence[str]
    """What to call each slice in a message."""
    stored: Callable[[], Iterator[NDArray[Any]]]
    mm_per_px: float | None = None
    slice_mm: float | None = None
    simulated: bool = False

    def __post_init__(self) -> None:
        if len(self.names) > MAX_SLICES:
            raise InputError(
                f"{self.path} has {len(self.names)} slices, and the limit is {MAX_SLICES}. "
                "Export one log at a time."
            )

    def slices(self) -> Iterator[Plane]:
        first: NDArray[Any] | None = None
        for name, stored in zip(self.names, self.stored(), strict=True):
            check_shape(name, stored.shape)
            first = stored if first is None else first
            if stored.shape != first.shape:
                raise mixed_sizes(name, stored.shape, self.names[0], first.shape)
            values = stored.astype(np.float32)
            if stored.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                values[~finite] = values[finite].min(initial=0)
            yield _without_padding(values)


def _without_padding(values: Plane) -> Plane:
    """Scanners pad what lies outside their round field with one value below air's."""
    sample = values[::4, ::4]
    # A spread of such values is no padding, but a signed scale that is not in Hounsfield units.
    if np.mean((sample > sample.min()) & (sample < 1.1 * _AIR_HU)) <= 0.02:
        np.maximum(values, _AIR_HU, out=values)
    # On any scale, padding fills the corners and leaves the field's rim, which is mostly air.
    rows, columns = values.shape
    places = _CIRCLE * 0.49 * min(rows, columns) + complex(columns, rows) / 2
    rim = values[places.imag.astype(np.intp), places.real.astype(np.intp)]
    corners = values[[0, 0, -1, -1], [0, -1, 0, -1]]
    if corners.min() == corners.max() < rim.min():
        values[values == corners[0]] = np.percentile(rim, 25)
    return values


def check_shape(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or min(shape) < MIN_SIDE_PX or max(shape) > MAX_SIDE_PX:
        raise InputError(
            f"{name} has {_size(shape)} pixels. A slice has one grey value a pixel, and from "
            f"{MIN_SIDE_PX} to {MAX_SIDE_PX} pixels a side."
        )


def square_pixel_mm(path: Path, across_mm: float, down_mm: float) -> float:
    if abs(down_mm - across_mm) > _SQUARE_WITHIN * across_mm:
        raise InputError(
            f"{path} has pixels of {across_mm:g} by {down_mm:g} mm. Export it with square pixels."
        )
    return (across_mm + down_mm) / 2


def mixed_sizes(
    name: str, shape: tuple[int, ...], first_name: str, first_shape: tuple[int, ...]
) -> InputError:
    return InputError(
        f"Mixed sizes: {name} has {_size(shape)} pixels, but {first_name} has "
        f"{_size(first_shape)}. The slices of one log must all be the same size."
    )


def _size(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, reversed(shape)))
