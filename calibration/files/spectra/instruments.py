"""Text exports of spectrometers, told apart by their structure and never by their suffix."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from calibration.files.spectra.layouts import read_layout
from calibration.files.spectra.record import Spectra, quantity_named
from calibration.files.tables import Row, is_number, split_rows, to_numbers
from drivers.errors import InputError

_EXPORTS = {
    r"trm|abs|roh|drk|ref|irr|(raw|rfl|trm|abs|irr|rwd|rir)8x?": "In AvaSoft, use File > Convert "
    "Graph > To ASCII.",
    r"asd|\d{3}": "In ViewSpec Pro, use Process > ASCII Export, with the header.",
    r"procspec|ocv": "In OceanView or SpectraSuite, save it as ASCII with the header.",
    r"spc": "Export it from the instrument's software as text or JCAMP-DX.",
    r"xls[xmb]?|ods|csv": "Save it as CSV in UTF-8.",
}


def export_advice(path: Path) -> str:
    """How to get text out of the program that wrote this binary file."""
    for suffixes, advice in _EXPORTS.items():
        if re.fullmatch(suffixes, path.suffix[1:], re.IGNORECASE):
            return advice
    return "Export it from the instrument's software as text (ASCII or UTF-8)."


def read_export(path: Path, text: str) -> Spectra | None:
    """The spectra of an instrument's file, or None if this is not one."""
    for pattern, read in _FAMILIES:
        if match := re.search(pattern, text[:20_000], re.IGNORECASE | re.MULTILINE):
            header, body = text[: match.end()], text[match.end() :]
            # The header's own commas must not count as separators. Line numbers are kept.
            return read(path, header, list(split_rows(path, "\n" * header.count("\n") + body)))
    return None


def _columns(rows: list[Row], *wanted: int) -> list[Row]:
    """Those columns of the rows of numbers."""
    numeric = (row for row in rows if is_number(row.cells[0]))
    return [
        Row(row.line, [row.cells[at] for at in wanted if at < len(row.cells)]) for row in numeric
    ]


def _refuse_if_short(path: Path, header: str, pattern: str, spectra: Spectra) -> None:
    promised = re.search(pattern, header, re.IGNORECASE)
    found = len(spectra.wavelength_nm)
    # A few readings may share a wavelength where detectors meet.
    if promised and found < 0.98 * int(promised[1]):
        raise InputError(f"{path} is cut short: it has {found} of {promised[1]} readings.")


def _licor(path: Path, header: str, rows: list[Row]) -> Spectra:
    """LI-1800 .PRN. Only photon units are flagged; a ratio is a fraction."""
    quantity = "irradiance" if "(QNTM)" in header.upper() else None
    return replace(read_layout(path, _columns(rows, 0, 1)), quantity=quantity, white=1.0)


def _svc(path: Path, header: str, rows: list[Row]) -> Spectra:
    """Wavelength, reference, target and percent reflectance. `units` is about the middle two."""
    if not rows or len(rows[0].cells) < 4:
        raise InputError(f"{path} has no fourth column, where an SVC file keeps its reflectance.")
    rows = _columns(rows, 0, 3)
    # Where two detectors overlap, the first is kept: interleaving them would draw a zigzag.
    nm = to_numbers(path, rows, 1)[:, 0]
    spectra = read_layout(path, list(compress(rows, nm >= np.maximum.accumulate(nm))))
    return replace(spectra, quantity="reflectance", white=100.0)


def _spectral_evolution(path: Path, header: str, rows: list[Row]) -> Spectra:
    spectra = read_layout(path, rows)
    _refuse_if_short(path, header, r"Channels: *(\d+)", spectra)
    return spectra


def _ocean(path: Path, header: str, rows: list[Row]) -> Spectra:
    """SpectraSuite, OceanView, OOIBase32 and Jaz. Their ratios are always in percent."""
    rows = [row for row in rows if not row.cells[0].startswith(">>>>>")]
    if rows and rows[0].cells[0] == "W":
        # Jaz: Wavelength, Dark, Reference, Sample and Processed, of which the last is the result.
        rows = _columns(rows, 0, len(rows[0].cells) - 1)
    spectra = read_layout(path, rows)
    _refuse_if_short(
        path, header, r"Number of Pixels in (?:Processed Spectrum|File): *(\d+)", spectra
    )
    mode = re.findall(
        r"^(?:Jaz .*File|(?:Processing|Spectrum) (?:mode|type):.*)", header, re.I | re.M
    )
    quantity = quantity_named(" ".join(mode))
    # OceanView's first line is a name that the user may choose, so it can only rule things out.
    source = re.search(r"^Data from .*(irradiance|absorbance)", header, re.I | re.M)
    if quantity is None and source:
        quantity = source[1].lower()
    if quantity is None and re.search(r"^Reference Spectrum Present: *No", header, re.I | re.M):
        quantity = "counts"
    return replace(spectra, quantity=quantity, white=100.0)


def _avantes(path: Path, header: str, rows: list[Row]) -> Spectra:
    spectra = read_layout(path, rows)
    return replace(spectra, white=100.0)


def _asd(path: Path, header: str, rows: list[Row]) -> Spectra:
    """ViewSpec's export. "Raw data" in its header is about the binary file, not these numbers."""
    spectra = read_layout(path, rows)
    titles = " ".join(rows[0].cells)
    processed = re.search(r"\.(ref|rad|irr)\b", titles, re.IGNORECASE)
    stated = re.search(r"Spectrum file is (\w*(?:radiance|reflectance))", header, re.IGNORECASE)
    if said := processed or stated:
        quantity = quantity_named(said[0])
    elif "is compared to a white reference" in header:
        quantity = "reflectance"
    elif "not compared to a white reference" in header:
        quantity = "irradiance" if "cosine receptor attached" in header else "counts"
    else:
        quantity = None
    return replace(spectra, quantity=quantity, white=1.0)


# Each pattern ends where the family's header does.
_FAMILIES: tuple[tuple[str, Callable[[Path, str, list[Row]], Spectra]], ...] = (
    (r'\A\s*"?FILE:.*\n(?:\s*"?[A-Z]+:.*\n)+', _licor),
    (r"^data *= *$", _svc),
    (r"^Data:\s*$(?=\s*(?:Wvl|Chan))", _spectral_evolution),
    (r"^>>>>>.*<<<<<.*$", _ocean),
    (r"^(?=Wave\s*;.*\n\s*\[)", _avantes),
    (r"ASD spectrum file(?:.*\n)+?(?=\W*Wavelength)", _asd),
)
