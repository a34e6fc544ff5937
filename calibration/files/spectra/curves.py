"""One value against wavelength: a filter, a lamp, a sensor or a panel's certificate."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration.files.spectra.grid import ascending, in_nanometres, wavelength_first
from calibration.files.tables import is_number, read_text, split_rows, to_numbers
from drivers.errors import InputError

_DENSITY = re.compile(r"\bOD\b|optical.density|absorbance", re.IGNORECASE)


@dataclass(frozen=True)
class Curve:
    wavelength_nm: NDArray[np.float64]
    """Ascending."""
    values: NDArray[np.float64]
    title: str = ""
    """What the file calls the values."""
    in_percent: bool = False
    """Whether the title says so."""

    def at(self, wavelength_nm: ArrayLike, outside: float | None = None) -> NDArray[np.float64]:
        """Interpolated values. Beyond the curve they are `outside`, or else its end values."""
        grid = np.asarray(wavelength_nm, dtype=np.float64)
        return np.asarray(np.interp(grid, self.wavelength_nm, self.values, outside, outside))


def read_curve(path: Path, *, fraction: bool = False) -> Curve:
    """The first two columns. With `fraction`, percent and optical density become a fraction."""
    rows = wavelength_first(list(split_rows(path, read_text(path))))
    body = [row for row in rows if len(row.cells) > 1 and is_number(row.cells[0])]
    values = to_numbers(path, body, 2)
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 2:
        raise InputError(f"{path} holds no curve. Expected rows of a wavelength in nm and a value.")
    wavelength_nm, curve = ascending(in_nanometres(path, values[:, 0]), values[None, :, 1])
    above = [row.cells for row in rows if row.line < body[0].line]
    title = " ".join(above[-1][1:2]) if above else ""
    read = Curve(wavelength_nm, curve[0], title, "%" in title and body[0].cells[1][-1:] != "%")
    return as_fraction(path, read) if fraction else read


def as_fraction(path: Path, curve: Curve) -> Curve:
    values = curve.values
    if _DENSITY.search(curve.title):
        values = 10**-values
    elif values.max() > 1.5 or curve.in_percent:
        values = values / 100
    if values.max() > 1.5:
        raise InputError(f"{path} reaches {100 * values.max():g}. Expected a fraction or percent.")
    return Curve(curve.wavelength_nm, values, curve.title)
