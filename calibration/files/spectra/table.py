"""Reading any file of spectra, and writing our own form: a row each, a column per wavelength."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibration.files.atomic import write_atomically
from calibration.files.spectra.grid import resampled
from calibration.files.spectra.instruments import export_advice, read_export
from calibration.files.spectra.jcamp import is_jcamp, read_jcamp
from calibration.files.spectra.layouts import read_layout
from calibration.files.spectra.record import Spectra, settled
from calibration.files.tables import name_key, read_text, split_rows, write_csv, write_table
from drivers.errors import InputError


def read_spectra(path: Path, quantity: str | None = None) -> Spectra:
    """Reflectance as a fraction, unless `quantity` asks for what else the file holds."""
    return settled(path, _as_stated(path), quantity)


def _as_stated(path: Path) -> Spectra:
    text = read_text(path, export_advice(path))
    if is_jcamp(text):
        return read_jcamp(path, text)
    return read_export(path, text) or read_layout(path, split_rows(path, text))


def write_spectra(path: Path, spectra: Spectra) -> None:
    write_table(path, *_header_and_rows(spectra))


def _header_and_rows(spectra: Spectra) -> tuple[list[str], Iterator[list[object]]]:
    """Anything but reflectance gets a `quantity` column, so that it is never mistaken later."""
    columns = {"label": [""] * len(spectra.values), **spectra.columns}
    if spectra.quantity != "reflectance":
        columns["quantity"] = [str(spectra.quantity)] * len(spectra.values)
    texts = zip(*columns.values(), strict=True)
    rows = (
        [*own, *(None if value != value else float(f"{value:.10g}") for value in values.tolist())]
        for own, values in zip(texts, spectra.values, strict=True)
    )
    return [*columns, *(f"{nm:.10g}" for nm in spectra.wavelength_nm)], rows


def joined(parts: Sequence[Spectra]) -> Spectra:
    """Spectra of one quantity, on the coarsest of their grids. None is extended past its ends."""
    low = min(part.wavelength_nm[0] for part in parts)
    high = max(part.wavelength_nm[-1] for part in parts)
    grid = max((part.wavelength_nm for part in parts), key=lambda nm: np.median(np.diff(nm)))
    step = np.median(np.diff(grid))
    before = np.arange(grid[0] - step, low - 1e-6, -step)[::-1]
    grid = np.concatenate([before, grid, np.arange(grid[-1] + step, high + 1e-6, step)])
    values = [resampled(part.wavelength_nm, part.values, grid) for part in parts]
    names = {name_key(name): name for part in reversed(parts) for name in part.columns}
    keyed = [{name_key(name): texts for name, texts in part.columns.items()} for part in parts]
    columns = {
        names[key]: [
            text
            for own, part in zip(keyed, parts, strict=True)
            for text in own.get(key, [""] * len(part.values))
        ]
        for key in dict.fromkeys(key for own in keyed for key in own)
    }
    return replace(parts[0], wavelength_nm=grid, values=np.vstack(values), columns=columns)


def check_rewritable(path: Path, table: Spectra) -> None:
    """Letters that were not UTF-8 have been read as U+FFFD, and writing would make that final."""
    if any("\ufffd" in "".join([name, *texts]) for name, texts in table.columns.items()):
        raise InputError(f"Adding to {path} would spoil its accents. Save it as CSV in UTF-8.")


class GrowingTable:
    """A table, new or not, that is saved after each row. A row that does not fit is refused."""

    def __init__(self, path: Path, quantity: str = "reflectance") -> None:
        self._path, self._quantity = path, quantity
        self._saved = b""
        self._form: Spectra | None = None
        """The columns and wavelengths of what was last saved, without its rows."""
        self._read()

    def add(self, wavelength_nm: ArrayLike, values: ArrayLike, columns: Mapping[str, str]) -> None:
        grid = np.asarray(wavelength_nm, dtype=np.float64)
        texts = {name: [text] for name, text in columns.items()}
        added = Spectra(grid, np.array([values], np.float64), self._quantity, 1.0, texts)
        above = self._saved if self._can_append(columns) else b""
        if table := self._form if above else self._read():
            self._check_grid(table.wavelength_nm, grid)
            added = joined([table, added])
        text = io.StringIO()
        write_csv(text, *_header_and_rows(added))
        content = text.getvalue().encode(errors="replace")
        content = above + content.partition(b"\r\n")[2] if above else content
        write_atomically(self._path, content)
        no_texts: dict[str, list[str]] = {name: [] for name in added.columns}
        self._saved, self._form = content, replace(added, values=added.values[:0], columns=no_texts)

    def _can_append(self, columns: Mapping[str, str]) -> bool:
        """The rows need not be parsed again, unless a column is new or the file was edited."""
        return (
            self._form is not None
            and set(map(name_key, columns)) <= set(map(name_key, self._form.columns))
            and self._path.exists()
            and self._path.read_bytes() == self._saved
        )

    def _read(self) -> Spectra | None:
        path, quantity = self._path, self._quantity
        if not (path.exists() and path.stat().st_size):
            return None
        table = _as_stated(path)
        if table.quantity != quantity:
            held = table.quantity or "spectra of no stated kind"
            raise InputError(f"{path} holds {held}, not {quantity}. Write to another file.")
        check_rewritable(path, table)
        return settled(path, table, quantity)

    def _check_grid(self, own: NDArray[np.float64], grid: NDArray[np.float64]) -> None:
        if own.shape != grid.shape or not np.allclose(own, grid):
            raise InputError(
                f"{self._path} has {len(own)} wavelengths from {own[0]:g} to {own[-1]:g} nm, and "
                f"this spectrum has {len(grid)} from {grid[0]:g} to {grid[-1]:g}. Write to another "
                "file, and join the two with `woodscan spectra convert`."
            )
