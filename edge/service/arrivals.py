"""Which files in a folder are finished. Polling works on network shares, which inotify does not."""

import fcntl
import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from calibration.files.atomic import digest
from calibration.files.envi import ENVI_DATA_SUFFIXES

UNFINISHED_SUFFIXES = (".part", ".partial", ".tmp", ".filepart", ".crdownload")
NOTE_SUFFIXES = (".txt", ".log", ".ini", ".db", ".json", ".xml", ".csv", ".pdf", ".html", ".md")
"""Adding one of these to a scan's sub-folder does not make it a new scan."""


@dataclass(frozen=True)
class Arrival:
    """An image file, an ENVI header with its data, or a scan's sub-folder."""

    path: Path
    files: tuple[str, ...]
    stamp: str
    """Changes whenever one of the files does."""
    modified_ns: int

    def is_being_written(self) -> bool:
        return any(name.lower().endswith(UNFINISHED_SUFFIXES) for name in self.files) or any(
            map(_is_open_for_writing, self.files)
        )


def list_folder(folder: Path, suffixes: Collection[str], *, sub_folders: bool) -> list[str]:
    """The names of what could be a piece."""
    endings = tuple(suffixes)
    with os.scandir(folder) as entries:
        return [
            entry.name
            for entry in entries
            if not entry.name.startswith((".", "~"))
            and not entry.name.lower().endswith(UNFINISHED_SUFFIXES)
            and (sub_folders if entry.is_dir() else entry.name.lower().endswith(endings))
        ]


def look_at(path: Path) -> Arrival | None:
    """None if it has gone, or is an empty folder."""
    try:
        files, stats = [path], [path.stat()]  # On a share, each of these is a round trip.
        if S_ISDIR(stats[0].st_mode):
            files, stats = sorted(filter(_may_be_a_slice, path.rglob("[!.]*"))), []
        elif not S_ISREG(stats[0].st_mode):
            return None
        elif path.suffix.lower() == ".hdr":
            endings = ("", *ENVI_DATA_SUFFIXES, *map(str.upper, ENVI_DATA_SUFFIXES))
            files += filter(Path.is_file, (path.with_name(path.stem + end) for end in endings))
        stats += [file.stat() for file in files[len(stats) :]]
    except OSError:
        return None
    if not stats:
        return None
    state = (path.name, [(stat.st_size, stat.st_mtime_ns) for stat in stats])
    newest_ns = max(stat.st_mtime_ns for stat in stats)
    return Arrival(path, tuple(map(str, files)), digest(ascii(state).encode()), newest_ns)


@dataclass
class Sighting:
    arrival: Arrival
    since_s: float
    """When it was first seen as it is now. A file's own times may come from another clock."""
    needs_s: float

    def quiet_s(self) -> float:
        return time.monotonic() - self.since_s


def _may_be_a_slice(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() not in NOTE_SUFFIXES


def _is_open_for_writing(name: str) -> bool:
    """Linux refuses a read lease on such a file. It tells only the file's owner, or root."""
    with suppress(OSError, AttributeError):
        descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        try:
            # A writer that comes while we hold the lease signals us; SIGURG is harmless.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
    return False
