"""Wavelength axes as files give them."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration.files.tables import Row, is_number
from drivers.errors import InputError

SHORTEST_NM, LONGEST_NM = 100.0, 30_000.0
WAVELENGTH_TITLE = re.compile(
    r"\W*(wave|wvl|wl\b|lambda|λ|w\.length|nm\b|nanomet|micro(n|met)|wellenl|longueur)",
    re.IGNORECASE,
)
_COUNTER_TITLE = re.compile(r"|(chan|pixel|index|row|no\b|nr\b|#).*", re.IGNORECASE)


def wavelength_first(rows: list[Row]) -> list[Row]:
    """The rows with the column that is titled as wavelengths in front, and no row counter."""
    for start, (header, below) in enumerate(pairwise(rows[:200])):
        at = next((at for at, cell in enumerate(header.cells) if WAVELENGTH_TITLE.match(cell)), 0)
        if (
            at
            and len(below.cells) == len(header.cells)
            and all(map(is_number, below.cells[: at + 1]))
        ):
            skip = 1 if _COUNTER_TITLE.fullmatch(header.cells[0]) else 0
            return rows[:start] + [
                Row(row.line, [row.cells[at], *row.cells[skip:at], *row.cells[at + 1 :]])
                for row in rows[start:]
                if len(row.cells) > at
            ]
    return rows


def in_nanometres(path: Path, wavelengths: NDArray[np.float64]) -> NDArray[np.float64]:
    """Light has no wavelength that could be either nm or µm, so the numbers tell the unit."""
    nm = np.round(wavelengths * 1000, 6) if wavelengths.max() < 30 else wavelengths
    if not SHORTEST_NM <= nm.min() <= nm.max() <= LONGEST_NM:
        raise InputError(
            f"{path}: expected wavelengths in nm or µm, without thousands separators, but found "
            f"values from {wavelengths.min():g} to {wavelengths.max():g}."
        )
    return nm


def ascending(
    wavelength_nm: NDArray[np.float64], values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The grid and its (spectrum, wavelength) values in order, with repeats averaged."""
    if (np.diff(wavelength_nm) > 0).all():
        return wavelength_nm, values
    order = np.argsort(wavelength_nm, kind="stable")
    grid, starts, counts = np.unique(wavelength_nm[order], return_index=True, return_counts=True)
    return grid, np.add.reduceat(values[:, order], starts, axis=1) / counts


def resampled(
    wavelength_nm: NDArray[np.float64], values: NDArray[np.float64], grid_nm: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(spectrum, wavelength) values interpolated at `grid_nm`, and NaN beyond what was measured."""
    at = np.interp(grid_nm, wavelength_nm, np.arange(len(wavelength_nm))).round(6)
    below, above = np.floor(at).astype(int), np.ceil(at).astype(int)
    blend = values[:, below] + (at - below) * (values[:, above] - values[:, below])
    inside = (grid_nm >= wavelength_nm[0] - 1e-6) & (grid_nm <= wavelength_nm[-1] + 1e-6)
    return np.asarray(np.where(inside, blend, np.nan))
