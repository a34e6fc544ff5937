"""Delimited tables as people save them, and CSV that a spreadsheet opens safely."""

import codecs
import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.files.atomic import replacing
from drivers.errors import InputError

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

MAX_MB = 128
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[-+−]?(?:\d+(?:\s\d{3})?(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-+]?\d+)?(?:\s?%)?")
_GROUPING_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}\b)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_MISSING = {
    "", "-", "na", "n/a", "#n/a", "nan", "null", "-1.#ind", "1.#qnan", "1.#inf", "-1.#inf",
    "-nan(ind)",
}  # fmt: skip
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_GUARDED_STARTS = tuple(f"'{start}" for start in _FORMULA_STARTS)


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Trimmed, and without the empty cells at the end."""


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[Row]
    """Each has as many cells as the header."""

    def find(self, *names: str) -> int | None:
        """The column with the first of these names, whatever its letter case and spacing."""
        keys = [name_key(cell) for cell in self.header]
        for name in map(name_key, names):
            if keys.count(name) > 1:
                raise InputError(f"{self.path} has two columns named {name!r}. Rename one.")
            if name in keys:
                return keys.index(name)
        return None

    def texts(self, *names: str) -> list[str]:
        column = self.find(*names)
        if column is None:
            raise InputError(
                f"{self.path} has no column named {names[0]!r}; its header starts with "
                f"{self.header[:8]}."
            )
        return [row.cells[column] for row in self.rows]

    def numbers(self, *names: str) -> NDArray[np.float64]:
        """A column's values; an empty cell is NaN."""
        cells = zip(self.rows, self.texts(*names), strict=True)
        return to_numbers(self.path, [Row(row.line, [text]) for row, text in cells], 1)[:, 0]


def name_key(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def to_numbers(path: Path, rows: Iterable[Row], width: int) -> NDArray[np.float64]:
    """(row, `width`) values, with decimal points or commas. 45% is 0.45; an empty cell is NaN."""
    numbers = array("d")
    has_points, unclear = False, None
    for row in rows:
        cells = plain = row.cells[:width]
        text = "\0".join(cells)
        has_points = has_points or "." in text
        if "," in text:
            plain = text.replace(",", ".").split("\0")
            if unclear is None and (cell := next(filter(_THOUSANDS.fullmatch, cells), "")):
                unclear = f"line {row.line}: the comma in {cell!r}"
        try:
            numbers.fromlist([*map(float, plain)])
        except ValueError:
            numbers.fromlist([_to_number(path, row.line, cell) for cell in cells])
        numbers.fromlist([np.nan] * (width - len(cells)))
    if has_points and unclear:
        raise InputError(
            f"{path}, {unclear} may mark decimals or thousands. Save the numbers with one decimal "
            "mark and no thousands separator."
        )
    values = np.asarray(numbers).reshape(-1, width)
    values[np.isinf(values)] = np.nan
    return values


def _to_number(path: Path, line: int, cell: str) -> float:
    if cell.casefold() in _MISSING:
        return np.nan
    try:
        digits = _GROUPING_SPACE.sub("", cell).replace(",", ".").replace("−", "-")
        value = float(digits.removesuffix("%"))
    except ValueError:
        raise InputError(f"{path}, line {line}: expected a number, found {cell[:40]!r}.") from None
    return value / 100 if cell.endswith("%") else value


def read_text(path: Path, remedy: str = "Save it as CSV in UTF-8.") -> str:
    """A text file's content. `remedy` is what to tell someone who brings a binary file."""
    try:
        if path.stat().st_size > MAX_MB * 2**20:
            raise InputError(f"{path} is larger than the {MAX_MB} MB that a table may have.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    # Instruments pad names with a run of zero bytes, and DOS ends a file with Ctrl-Z.
    text = re.sub(r"(?<!\0)\0++(?=\n|\Z)", "", text) if "\0" in text else text
    if "\0" in text:
        raise InputError(f"{path} is a binary or UTF-16 file, not plain text. {remedy}")
    return text.rstrip("\x1a")


def split_rows(path: Path, text: str) -> Iterator[Row]:
    """Every row that is not empty, split at tabs, semicolons, commas or (numbers only) spaces."""
    delimiter = _delimiter(text)
    if delimiter is None:
        lines = enumerate(map(str.split, _lines(text)), 1)
        yield from (Row(number, cells) for number, cells in lines if cells)
        return
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [*map(str.strip, row)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quote open?") from None


def _lines(text: str) -> Iterator[str]:
    """`io.StringIO` would copy the text, at four bytes a letter."""
    return map(re.Match.group, re.finditer(r".*\n|.+", text))


def _delimiter(text: str) -> str | None:
    """The separator that leaves most numbers whole, and then the most rows of one length."""
    lines = [line[:2000] for line in islice(filter(str.strip, _lines(text)), _SAMPLE_LINES)]

    def score(delimiter: str) -> tuple[int, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows += csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        split = [row for row in rows if len(row) > 1]
        cells = (cell.split() for row in split for cell in row)
        whole = sum(len(words) == 1 and is_number(words[0]) for words in cells)
        return whole, max(Counter(map(len, split)).values(), default=0)

    scores = {delimiter: score(delimiter) for delimiter in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    spaced = [cells for cells in map(str.split, lines) if len(cells) > 1]
    whole = sum(len(cells) for cells in spaced if all(map(is_number, cells)))
    # On a tie, "400,5 0,25" is two numbers with decimal commas.
    if whole > scores[best][0] or (whole and whole == scores[best][0] and best == ","):
        return None
    return best if scores[best][1] else ","


def read_table(path: Path, columns: Sequence[str] = ()) -> Table:
    """A table under its header. Naming `columns` that it must have finds the header for certain."""
    rows = list(split_rows(path, read_text(path)))
    if not rows:
        raise InputError(f"{path} is empty.")
    start = _header_index(rows[:_SAMPLE_LINES], columns)
    header, *body = table_rows(path, rows[start:])
    table = Table(path, header.cells, body)
    for name in columns:
        table.texts(name)
    return table


def table_rows(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    """The header, and then rows of its width. Tables pasted together repeat it; those go."""
    header = None
    for row in rows:
        header = header or row
        missing = len(header.cells) - len(row.cells)
        if missing < 0:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cells under a header of "
                f"{len(header.cells)} (line {header.line}). Look for a comma that lacks quotes, "
                "or a column without a name."
            )
        if row is header or row.cells != header.cells:
            cells = map(_unguarded, row.cells) if "'" in "".join(row.cells) else row.cells
            yield Row(row.line, [*cells, *[""] * missing])


def _header_index(rows: list[Row], columns: Sequence[str]) -> int:
    """The first row with the wanted names, or else the first that is too full to be a title."""
    wanted = set(map(name_key, columns))
    for index, row in enumerate(rows):
        if wanted and wanted <= set(map(name_key, row.cells)):
            return index
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = max(Counter(filled).items(), key=lambda item: item[0] * item[1])[0]
    return next(index for index, count in enumerate(filled) if count > usual / 2)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith(_GUARDED_STARTS) else cell


def _guarded(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_csv(
    file: "SupportsWrite[str]", header: Sequence[object], rows: Iterable[Sequence[object]]
) -> None:
    """Text that a spreadsheet would run as a formula gets a `'`, which `read_table` takes off."""
    csv.writer(file).writerows(map(_guarded, row) for row in chain([header], rows))


def write_table(path: Path, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as file:
        write_csv(codecs.getwriter("utf-8")(file, "replace"), header, rows)
