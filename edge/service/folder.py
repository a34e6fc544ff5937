"""A folder as a source: each image or scan is inspected once, when it is finished."""

import os
import threading
import time
from concurrent import futures
from pathlib import Path

from calibration.files.atomic import digest
from calibration.files.images import IMAGE_SUFFIXES
from edge.config.plant import SourceSettings
from edge.inspection.inspection import not_inspected
from edge.inspection.outcome import Reason
from edge.mqtt.link import Link
from edge.mqtt.messages import MAX_ID_CHARACTERS, is_id
from edge.service.arrivals import Arrival, Sighting, list_folder, look_at
from edge.service.blanks import Blanks, find_blanks
from edge.service.progress import IDLE_S, Workers
from edge.service.selection import Selection, Setup
from edge.service.tickets import Ticket, attempt
from edge.service.verdicts import Verdicts
from edge.store.store import Store

ALLOWANCE_S = 60.0
SCAN_ALLOWANCE_S = 1800.0
FORGET_PERIOD_S = 3600.0
RECHECKS_PER_LOOK = 200
OTHER_PICTURES = (".bmp", ".gif", ".heic", ".jp2", ".pgm", ".ppm", ".webp")
"""A camera that is set to one of these gets "not inspected", which says more than silence."""


def piece_id(path: Path) -> str:
    """The file's name without its suffix, made to fit a PLC's string if it does not."""
    name = path.name if path.is_dir() else path.stem
    if is_id(name):
        return name
    plain = "".join(character if is_id(character) else "_" for character in name)
    return f"{plain[: MAX_ID_CHARACTERS - 9]}~{digest(os.fsencode(name))[:8]}"


class FolderWatch:
    def __init__(
        self,
        settings: SourceSettings,
        selection: Selection,
        verdicts: Verdicts,
        store: Store,
        workers: Workers,
        link: Link,
    ) -> None:
        assert settings.folder is not None
        self.problem: str | None = None
        self.is_busy = False
        self._folder = settings.folder
        self._settings = settings
        self._selection = selection
        self._verdicts = verdicts
        self._store = store
        self._workers = workers
        self._link = link
        self._waiting: dict[str, Sighting] = {}
        self._done: dict[str, str] = {}
        """Only a stamp for each name, because a folder may gather files for months."""
        self._in_hand = threading.Lock()
        self._is_finishing = False
        self._rechecks: list[str] = []
        self._look_s = 0.0
        self._forget_s = time.monotonic() + FORGET_PERIOD_S

    def step(self) -> None:
        # A file can wait, and would lose its verdict for nothing before the broker is heard from.
        if not self._link.tried.wait(IDLE_S):
            return
        setup = self._selection.setup
        started_s = time.monotonic()
        self._workers.allow(ALLOWANCE_S)
        ripe = self._look(setup) if setup.inspector else []
        # Looking takes about a fifth of the time, however many files have gathered. One long
        # look, such as the first, does not count: new files would wait four times as long again.
        before_s, self._look_s = self._look_s, time.monotonic() - started_s
        pause_s = max(min(IDLE_S, self._settings.settle_s / 2), 4 * min(before_s, self._look_s))
        next_look_s = time.monotonic() + pause_s
        for sighting in ripe:
            with self._in_hand:
                if self._is_finishing or self._selection.setup is not setup:
                    break
                self._inspect(sighting, setup)
        self._workers.allow(ALLOWANCE_S + pause_s)
        self._workers.stopping.wait(next_look_s - time.monotonic())

    def finish(self, timeout_s: float) -> None:
        """Wait for the piece in hand. One that takes longer is inspected at the next start."""
        self._is_finishing = True
        if self._in_hand.acquire(timeout=timeout_s):
            self._in_hand.release()

    def _look(self, setup: Setup) -> list[Sighting]:
        """Those that have been quiet for long enough, oldest first."""
        try:
            names = list_folder(self._folder, _suffixes(setup), sub_folders=setup.is_ct)
        except OSError as error:
            self.problem = f"Cannot watch {self._folder}: {error.strerror}."
            return []
        self.problem = None
        # Files that are done are looked at again in turn, in case one was written anew.
        self._rechecks = self._rechecks or list(self._done)
        count = 1 if setup.is_ct else RECHECKS_PER_LOOK
        rechecks = [self._rechecks.pop() for _ in self._rechecks[:count]]
        new = [name for name in names if name not in self._done]
        if len(names) - len(new) < len(self._done):  # Some have been taken away.
            self._done = {name: self._done[name] for name in names if name in self._done}
        waiting, self._waiting = self._waiting, {}
        for name in (*new, *filter(self._done.__contains__, rechecks)):
            self._workers.allow(ALLOWANCE_S)
            if arrival := look_at(self._folder / name):
                self._sight(arrival, waiting.get(name))
        if time.monotonic() > self._forget_s:
            self._forget_s = time.monotonic() + FORGET_PERIOD_S
            self._store.forget_files(set(self._done.values()))
        ripe = [s for s in self._waiting.values() if s.quiet_s() >= s.needs_s]
        return sorted(ripe, key=lambda s: (s.arrival.modified_ns, s.arrival.path))

    def _sight(self, arrival: Arrival, before: Sighting | None) -> None:
        name, settings = arrival.path.name, self._settings
        if before and before.arrival.stamp == arrival.stamp:
            self._waiting[name] = before
            return
        is_done = self._done.pop(name, None) == arrival.stamp or self._store.has_file(arrival.stamp)
        if is_done:
            self._done[name] = arrival.stamp
        elif is_done is not None:
            needs_s = settings.settle_s
            if arrival.path.is_dir() and not settings.done_file:
                needs_s = max(needs_s, settings.patience_s)
            self._waiting[name] = Sighting(arrival, time.monotonic(), needs_s)

    def _inspect(self, sighting: Sighting, setup: Setup) -> None:
        arrival, inspector = sighting.arrival, setup.inspector
        done_file = self._settings.done_file
        is_announced = done_file and arrival.path.is_dir()
        if is_announced and not (arrival.path / str(done_file)).exists():
            return
        if inspector is None or look_at(arrival.path) != arrival or arrival.is_being_written():
            return
        self._workers.allow(SCAN_ALLOWANCE_S if setup.is_ct else ALLOWANCE_S)
        is_last_try = sighting.quiet_s() >= self._settings.patience_s
        blanks = Blanks.NONE if is_announced else find_blanks(arrival.files)
        if blanks is not Blanks.NONE and not is_last_try:
            sighting.needs_s = self._settings.patience_s
            return
        ticket = Ticket(piece_id(arrival.path), setup, file_stamp=arrival.stamp)
        if blanks is Blanks.UNWRITTEN:
            why = f"{arrival.path} is partly zeros, as a copy is that was cut off. Copy it again."
            inspection = not_inspected(Reason.UNREADABLE_IMAGE, why, str(arrival.path))
        else:
            self._set_busy(True)
            inspection = attempt(lambda: inspector.inspect_file(arrival.path))
            self._set_busy(False)
        if look_at(arrival.path) != arrival:
            return
        if inspection.grading.reason == Reason.UNREADABLE_IMAGE and not is_last_try:
            sighting.needs_s = self._settings.patience_s
            return
        del self._waiting[arrival.path.name]
        self._done[arrival.path.name] = arrival.stamp
        self._verdicts.decide(ticket, inspection)
        futures.wait([ticket.record], ALLOWANCE_S / 2)

    def _set_busy(self, is_busy: bool) -> None:
        self.is_busy = is_busy
        self._link.refresh_status()


def _suffixes(setup: Setup) -> tuple[str, ...]:
    if not setup.is_ct:
        return (*IMAGE_SUFFIXES, *OTHER_PICTURES)
    from edge.ct.scans import SCAN_SUFFIXES

    return SCAN_SUFFIXES
