"""`spectra convert`: any files of spectra into one table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.files.spectra.record import Spectra
from calibration.files.spectra.table import check_rewritable, joined, read_spectra, write_spectra
from drivers.errors import InputError

_HIDDEN = re.compile(r"\.|~\$|thumbs\.db$|desktop\.ini$", re.IGNORECASE)
"""What Windows, macOS and spreadsheets leave in a folder without showing it."""


def convert(
    paths: Sequence[Path],
    out: Path,
    quantity: str | None,
    given: dict[str, str],
    say: Callable[[str], None],
) -> Spectra:
    """`given` is text for spectra that have none of their own. Any fault leaves `out` as it is."""
    _check_out(out)
    paths = [file for path in paths for file in _files(path, out)]
    parts, faults = [], []
    for path in paths:
        try:
            parts.append(_named(path, read_spectra(path, quantity), given))
        except InputError as error:
            faults.append(str(error))
    if faults:
        more = f" {len(faults) - 5} more files have faults." if len(faults) > 5 else ""
        raise InputError(" ".join(faults[:5]) + more + " Nothing was written.")
    table = joined(parts)
    for path, part in zip(paths, parts, strict=True):
        if out.exists() and out.samefile(path):
            check_rewritable(path, part)
            if not np.isin(part.wavelength_nm, table.wavelength_nm).all():
                raise InputError(f"Writing over {out} would lose readings. Choose another --out.")
    if any(not np.array_equal(part.wavelength_nm, table.wavelength_nm) for part in parts):
        say("The files' wavelengths differ, so they are interpolated to the coarsest grid.")
    write_spectra(out, table)
    return table


def _check_out(out: Path) -> None:
    """In `--out *.sig`, the shell makes the first of the instrument's files the output."""
    if out.exists() and out.suffix.lower() != ".csv":
        raise InputError(f"{out} exists and is not a CSV table. Choose another --out.")


def _files(path: Path, out: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inside = (file for file in sorted(path.iterdir()) if not _HIDDEN.match(file.name))
    if files := [file for file in inside if file.is_file() and file.resolve() != out.resolve()]:
        return files
    raise InputError(f"{path} holds no files of spectra.")


def _named(path: Path, spectra: Spectra, given: dict[str, str]) -> Spectra:
    if "label" in spectra.columns:
        return spectra
    count = len(spectra.values)
    columns = {"label": spectra.columns.get("name", [path.stem] * count)}
    columns |= {name: [text] * count for name, text in {**given, "file": path.name}.items()}
    return replace(spectra, columns=columns | spectra.columns)
