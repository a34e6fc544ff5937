"""What the service says to systemd and the journal, and what it asks of the kernel."""

import ctypes
import logging
import os
import socket
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_ERROR_PRIORITY = 3
_TIME_ERROR = 5
_TIMEX_BYTES = 256


def notify(message: str) -> None:
    """sd_notify(3). Does nothing outside systemd."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, address)


class _JournalFormatter(logging.Formatter):
    """The journal adds the time itself, and takes each line's priority from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelno, _ERROR_PRIORITY)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def start_logging(*, verbose: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    stream = os.fstat(sys.stderr.fileno())
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler.setFormatter(_JournalFormatter())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("edge").setLevel(logging.DEBUG if verbose else logging.INFO)
    # A log on a full disk must not answer each line with a traceback.
    logging.raiseExceptions = False


@cache
def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def clock_is_synchronised() -> bool:
    """A Pi without a battery clock boots with a stale time, which jumps when NTP arrives."""
    if Path("/run/systemd/timesync/synchronized").exists():
        return True
    # With no mode set, adjtimex(2) only reads. This covers chrony and ntpd.
    adjtimex = getattr(_libc(), "adjtimex", None)
    return bool(adjtimex and 0 <= adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) < _TIME_ERROR)


def switch_threads_often() -> None:
    """After each array operation the pipeline must win the interpreter lock back.

    From a thread that is draining a backlog, that takes 5 ms by default, hundreds of times a piece.
    """
    sys.setswitchinterval(0.0001)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
