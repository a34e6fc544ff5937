"""Tables with a spectrum in each row, or in each column."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from calibration.files.spectra.grid import (
    LONGEST_NM,
    SHORTEST_NM,
    WAVELENGTH_TITLE,
    ascending,
    in_nanometres,
    wavelength_first,
)
from calibration.files.spectra.record import Spectra, quantity_named
from calibration.files.tables import Row, Table, is_number, name_key, table_rows, to_numbers
from drivers.errors import InputError

LABEL_NAMES = ("label", "class", "feature")

_WAVELENGTH = re.compile(
    r"(?:(?:[xrwb]|wl|nm|band|wave(?:length)?|refl(?:ectance)?)[_. ]?)?"
    r"(\d+(?:\s\d{3})?(?:[.,]\d*)?(?:e[-+]?\d+)?)[ _]?(?:nm|[µμu]m)?",
    re.IGNORECASE,
)
_AUXILIARY = re.compile(r"sample|dark|ref(erence)?|white|uncertainty|error|sd", re.IGNORECASE)
_REPEAT_NUMBER = re.compile(r"[ _.#(-]+\d+\)?(?: ?[(\[]?%[)\]]?)*$")
_HEADER_LINES = 200


def read_layout(path: Path, rows: Iterable[Row]) -> Spectra:
    """Spectra from rows of cells, whichever way round they lie."""
    rest = iter(rows)
    head = list(islice(rest, _HEADER_LINES))
    for index, row in enumerate(head):
        labelled = any(cell.casefold() in LABEL_NAMES for cell in row.cells)
        if labelled and (across := _wavelength_cells(row.cells)):
            return _by_row(path, head[:index], chain(head[index:], rest), across)
    rows = [*head, *rest]
    turned = wavelength_first(rows)
    if down := _wavelength_rows(turned):
        return _by_column(path, turned, down)
    for index, row in enumerate(head):
        if across := _wavelength_cells(row.cells):
            return _by_row(path, rows[:index], rows[index:], across)
    raise InputError(
        f"{path} holds no spectra: no row or column of it is a list of wavelengths in nm. "
        "Expected a header such as `label,400,410,...`, with no thousands separators, or an "
        "instrument's text export."
    )


def _wavelength(cell: str) -> float | None:
    match = _WAVELENGTH.fullmatch(cell)
    return float("".join(match[1].split()).replace(",", ".")) if match else None


def _is_grid(values: Sequence[float]) -> bool:
    """Whether these look like wavelengths. Detectors may overlap, so a few steps may go back."""
    if len(values) < 2:
        return False
    in_nm = SHORTEST_NM <= np.median(values) <= LONGEST_NM
    in_um = 0.1 <= min(values) <= max(values) < 30 and any(value % 1 for value in values)
    steps = np.sign(np.diff(values))
    return bool((in_nm or in_um) and abs(steps.mean()) >= 0.8)


def _wavelength_cells(cells: list[str]) -> dict[int, float]:
    """The wavelength of each column that has one; nothing if this row is no such header."""
    found = {at: nm for at, cell in enumerate(cells) if (nm := _wavelength(cell)) is not None}
    if any(nm >= SHORTEST_NM for nm in found.values()):
        # "x1" is a name. A bare number is always a wavelength, and is checked as one later.
        found = {at: nm for at, nm in found.items() if nm >= SHORTEST_NM or is_number(cells[at])}
    distinct = len(set(found.values())) > len(found) / 2
    return found if distinct and _is_grid(sorted(set(found.values()))) else {}


def _wavelength_rows(rows: list[Row]) -> dict[int, float]:
    """The wavelength that starts each row which has one; nothing if they make no grid."""
    starts = {at: _wavelength(row.cells[0]) for at, row in enumerate(rows)}
    found = {at: nm for at, nm in starts.items() if nm is not None}
    return found if _is_grid(list(found.values())) else {}


def _by_row(
    path: Path, titles: list[Row], rows: Iterable[Row], across: dict[int, float]
) -> Spectra:
    """`rows` start at the header. Each becomes numbers at once: as text it is ten times as big."""
    body = table_rows(path, rows)
    header = next(body).cells
    named = [at for at, name in enumerate(header) if name and at not in across]
    texts, pick = Table(path, [header[at] for at in named], []), itemgetter(*across)

    def readings() -> Iterator[Row]:
        for row in body:
            texts.rows.append(Row(row.line, [row.cells[at] for at in named]))
            yield Row(row.line, list(pick(row.cells)))

    values = to_numbers(path, readings(), len(across))
    if not len(values):
        raise InputError(f"{path} has a header but no spectra.")
    grid, values = ascending(in_nanometres(path, np.array(list(across.values()))), values)
    columns = {name: texts.texts(name) for name in texts.header}
    return _described(path, Spectra(grid, values, None, None, columns), titles)


def _by_column(path: Path, rows: list[Row], down: dict[int, float]) -> Spectra:
    first, last = min(down), max(down)
    for at in sorted(set(range(first, last)) - set(down)):
        if any(map(is_number, rows[at].cells)):
            raise InputError(
                f"{path}, line {rows[at].line}: expected a wavelength, found {rows[at].cells[0]!r}."
            )
    width = max(len(rows[at].cells) for at in down) - 1
    cells = [rows[at].cells[1:] + [""] * (width + 1 - len(rows[at].cells)) for at in down]
    # A column without a single number is a remark or a spacer.
    numeric = [at for at in range(width) if any(is_number(row[at]) for row in cells)]
    if not numeric:
        raise InputError(f"{path} has wavelengths but no values beside them.")
    readings = [
        Row(rows[line].line, [row[at] for at in numeric])
        for line, row in zip(down, cells, strict=True)
    ]
    grid = in_nanometres(path, np.array(list(down.values())))
    grid, values = ascending(grid, to_numbers(path, readings, len(numeric)).T)

    top = first
    while top and _is_heading(rows[top - 1], width, nearest=top == first):
        top -= 1
    headings = [row.cells + [""] * (width + 1 - len(row.cells)) for row in rows[top:first]]
    columns: dict[str, list[str]] = {}
    titles = []
    for key, *texts in headings:
        if not key or WAVELENGTH_TITLE.match(key) or len(headings) == 1:
            titles.append([texts[at] for at in numeric])
        if key and not WAVELENGTH_TITLE.match(key):
            columns[key] = [texts[at] for at in numeric]
    names = [" ".join(parts).strip() for parts in zip(*titles, strict=True)] or [""] * len(numeric)
    kept, quantity = _measured_columns(names)
    columns = {key: [texts[at] for at in kept] for key, texts in columns.items()}
    names = [names[at] for at in kept]
    if len(kept) > 1 and any(names) and not _label_key(columns):
        columns = {**_labels_from(names), **columns}
    in_percent = any("%" in name for name in names) and "%" not in "".join(readings[0].cells)
    spectra = Spectra(grid, values[kept], quantity, 100.0 if in_percent else None, columns)
    return _described(path, spectra, rows[:top])


def _is_heading(row: Row, width: int, nearest: bool) -> bool:
    """Whether a row above the numbers names their columns, and is not a title or a setting."""
    if not nearest and width == 1:
        return bool(WAVELENGTH_TITLE.match(row.cells[0])) and len(row.cells) == 2
    return width <= len(row.cells) <= width + 2 and len(row.cells) > 1


def _measured_columns(names: list[str]) -> tuple[list[int], str | None]:
    """The columns of the most finished quantity, without the scans that it was made from."""
    named = [quantity_named(name) for name in names]
    for quantity in ("reflectance", "transmittance", "absorbance", "radiance", "irradiance"):
        if quantity in named:
            return [
                at
                for at, (name, own) in enumerate(zip(names, named, strict=True))
                if own == quantity or not (own or _AUXILIARY.fullmatch(name))
            ], quantity
    return list(range(len(names))), "counts" if "counts" in named else None


def _labels_from(names: list[str]) -> dict[str, list[str]]:
    """`knot 1`, `knot 2`, `clear 1` name two classes. Names that never repeat are only names."""
    stems = [_REPEAT_NUMBER.sub("", name) for name in names]
    return {"label": stems, "name": names} if 1 < len(set(stems)) < len(stems) else {"name": names}


def _label_key(columns: dict[str, list[str]]) -> str | None:
    keys = {name_key(name): name for name in columns}
    return next((keys[name] for name in LABEL_NAMES if name in keys), None)


def _described(path: Path, spectra: Spectra, titles: list[Row]) -> Spectra:
    """With `label` under that name, and the quantity that a column or a title line gives."""
    label = _label_key(spectra.columns)
    columns = {"label": spectra.columns[label]} if label else {}
    stated: set[str] = set()
    for name, texts in spectra.columns.items():
        if name_key(name) == "quantity" and any(map(quantity_named, set(texts))):
            stated |= {quantity_named(text) or text or "reflectance" for text in set(texts)}
        elif name != label:
            columns[name] = texts
        if name_key(name) in ("unit", "units"):
            stated |= set(filter(None, map(quantity_named, set(texts))))
    if len(stated) > 1:
        raise InputError(f"{path} mixes {' and '.join(sorted(stated))}. Keep one in each table.")
    in_title = quantity_named(" ".join(cell for row in titles for cell in row.cells))
    # A labelled table is our own form, which holds reflectance unless it says otherwise.
    quantity = min(stated, default=None) or spectra.quantity or in_title
    quantity = quantity or ("reflectance" if label else None)
    return Spectra(spectra.wavelength_nm, spectra.values, quantity, spectra.white, columns)
