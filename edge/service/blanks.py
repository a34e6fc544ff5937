"""Whether a file of full length has been filled.

A copy over SMB sets the length first. What it has yet to write reads as zeros, which in
uncompressed pixels look like the dark table, so that half a board would pass for a whole one.
"""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

_CELL_BYTES = 64
_BLOCK = 4096 // _CELL_BYTES
"""Cells in the least that a copy writes at once."""
_NOTABLE_SHARE = 0.01
_BLANK = b"\1"


class Blanks(Enum):
    NONE = auto()
    BACKGROUND = auto()
    """The piece lies on pure black, so its long runs of zeros may be meant."""
    UNWRITTEN = auto()


def find_blanks(names: Sequence[str]) -> Blanks:
    """Of one piece's files. A file that cannot be read is left for its reader to refuse."""
    cells, has_hole = bytearray(), False
    for name in names:
        if not name.lower().endswith(".npz"):  # It has checksums.
            with suppress(OSError), Path(name).open("rb") as file:
                cells += b"".join(_blank_cells(_pixels_of(file)))
                has_hole |= file.seek(0, os.SEEK_HOLE) < file.seek(0, os.SEEK_END)
    runs = [run.span() for run in re.finditer(_BLANK * (_BLOCK - 1) + b"+", cells)]
    if not runs:  # The last write of a copy may be short.
        tail = len(cells) - len(cells.rstrip(_BLANK))
        return Blanks.UNWRITTEN if tail > max(_NOTABLE_SHARE * len(cells), 3) else Blanks.NONE
    return Blanks.UNWRITTEN if has_hole or not _is_on_black(cells, runs) else Blanks.BACKGROUND


def _is_on_black(cells: bytearray, runs: list[tuple[int, int]]) -> bool:
    """Black at the top, or down the sides, or alike in every band or slice."""
    start, end = runs[0]
    before = cells[_BLOCK:start]  # The first block may be a header.
    return (
        (start < _BLOCK - 1 and end < len(cells))
        or before.count(_BLANK) > _NOTABLE_SHARE * len(before)
        or sum(abs(last - first - (end - start)) <= 1 for first, last in runs) >= 3
    )


def _blank_cells(file: BinaryIO) -> Iterator[bytes]:
    """A byte for each cell, which is 1 if the cell is all zeros."""
    for chunk in iter(partial(file.read, 1 << 20), b""):
        words = np.frombuffer(chunk, np.uint64, len(chunk) // _CELL_BYTES * 8)
        yield ((words != 0).view(np.uint64) == 0).tobytes()


def _pixels_of(file: io.BufferedReader) -> BinaryIO:
    """Cameras pad a JPEG with zeros, in its metadata segments and after its end marker."""
    if not file.peek(2).startswith(b"\xff\xd8"):
        return file
    content, at = file.read(), 2
    while b"\xff\xe0" <= content[at : at + 2] <= b"\xff\xef":
        at += 2 + int.from_bytes(content[at + 2 : at + 4])
    end = content.rfind(b"\xff\xd9", at)
    return io.BytesIO(content[at : end if end > 0 else None])
