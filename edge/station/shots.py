"""One piece's frames, developed on a worker thread while the next are being taken."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import cached_property

from calibration import motion
from calibration.capture import Capture
from calibration.crew import share
from calibration.patch import PatchReading
from calibration.record import Calibration, Development
from drivers.devices import Frame
from edge.config.station import StationConfig
from edge.inspection.outcome import NotInspected, Reason
from edge.inspection.shot import Shot

_LONGEST_HOLD_S = 2.0


class PendingShot:
    def __init__(
        self, calibration: Calibration, digest: str, worker: Executor, config: StationConfig
    ) -> None:
        self._description, self._digest = calibration.description, digest
        self._worker, self._threads = worker, config.inspection.threads
        self._max_movement_px = config.drift.max_movement_px
        self._calibration = calibration
        self._frames: dict[int, Frame] = {}
        self._readings: dict[int, PatchReading] = {}
        self._profiles: dict[int, Future[motion.Profiles]] = {}

    def add(self, band: int, frame: Frame) -> None:
        self._frames[band] = frame
        self._readings[band] = self._description.patch.read(band, frame)
        self._profiles[band] = self._worker.submit(self._develop, band)

    @property
    def readings(self) -> list[PatchReading]:
        return [self._readings[band] for band in sorted(self._readings)]

    @property
    def drift(self) -> dict[str, float]:
        shares = (round(reading.share, 4) for reading in self.readings)
        return dict(zip(self._description.setup.names, shares, strict=True))

    @contextmanager
    def in_hand(self) -> Iterator[None]:
        """Later pieces are developed only when this block ends, and the shot is over.

        This piece has the processor to itself meanwhile, and they can then use its cube's memory.
        """
        over = threading.Event()
        self._worker.submit(over.wait, _LONGEST_HOLD_S)
        try:
            yield
        finally:
            vars(self).pop("_development", None)
            over.set()

    def finish(self) -> Shot:
        """Wait for the last band. Any thread may call this, while the station takes the next."""
        moved_px = motion.movement_px([each.result() for each in self._profiles.values()])
        if moved_px > self._max_movement_px:
            moved_mm = moved_px * self._description.geometry.mm_per_px
            how = "came or went" if moved_mm == float("inf") else f"moved {moved_mm:.1f} mm"
            raise NotInspected(
                Reason.PIECE_MOVED,
                f"The piece {how} between bands. Trigger once it has stopped, and hold it still "
                "until `acquired`.",
            )
        setup = self._description.setup
        frames = tuple(self._frames[band] for band in sorted(self._frames))
        capture = Capture(setup.names, frames, setup.mode, setup.simulated)
        return Shot(self._development.cube(), capture, self._digest, drift=self.drift)

    @cached_property
    def _development(self) -> Development:
        return Development(self._calibration)

    def _develop(self, band: int) -> motion.Profiles:
        frame, light, threads = self._frames[band], self._readings[band], self._threads
        share(self._development.jobs(band, frame, light, threads), threads)
        return motion.profiles(self._development.reflectance[band])
