"""The devices and the calibration in force, kept fit to take the next piece."""

import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self

from calibration.bands import BandSet
from calibration.drift import Drift
from calibration.record import Calibration, Setup
from calibration.store import CalibrationStore
from drivers.errors import DeviceError, InputError, WheelStuck, WoodscanError
from drivers.simulated.scene import Scene
from drivers.sweep import Step, park, sweep
from edge.config.station import StationConfig
from edge.devices import Devices, build_devices
from edge.inspection.outcome import NotInspected, Reason
from edge.station import lending
from edge.station.health import Health
from edge.station.setup import check_calibration, drift_judge, setup_of
from edge.station.shots import PendingShot
from edge.station.stray import StrayWatch

if TYPE_CHECKING:
    from models.synthetic.veneer import Sheet

_RETRY_S = 2.0
_RECHECK_S = 10.0
"""How often a station that a fault has stopped takes a sweep, to see whether it is over;
and how often it tries a calibration that it could not read."""


class Station:
    """Call `poll` and `acquire` from one thread."""

    def __init__(self, config: StationConfig, *, borrow: bool = False) -> None:
        """With `borrow`, take the devices from a running service and keep them until closed."""
        self._config, self._borrow = config, borrow
        self._store = CalibrationStore(config.station.state_dir)
        self.devices: Devices = build_devices(config)
        self.simulated = config.simulated
        self.calibration: Calibration | None = None
        self._digest: str | None = None
        self._why_uncalibrated, self._read_s = "", 0.0
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="develop")
        self._held = ExitStack()
        self._setup: Setup | None = None
        """Set while the devices are ours and open."""
        self._open_failure: NotInspected | None = None
        self._sweep_failure: NotInspected | None = None
        self._tried_s = 0.0
        self._stray: StrayWatch | None = None
        self._findings: list[Drift] = []
        self._drift: dict[str, float] = {}

    @property
    def bands(self) -> BandSet | None:
        return self.calibration.description.bands if self.calibration else None

    def open(self) -> None:
        """A missing device or calibration is no error here: `poll` reports it, and recovers."""
        self.poll()

    def close(self) -> None:
        self._worker.shutdown()
        self.devices.close()
        self._held.close()
        self._setup = None

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def poll(self) -> Health:
        try:
            warnings = self._get_ready()
            if self._sweep_failure and time.monotonic() - self._tried_s > _RECHECK_S:
                self._sweep()
        except NotInspected as fault:
            return self._health(fault, [])
        return self._health(self._sweep_failure, warnings)

    def acquire(self, piece: int | str, scene: Scene | None = None) -> PendingShot:
        """Returns when the last frame is in, and the piece may move."""
        self._get_ready()
        if (rig := self.devices.rig) is None:
            return self._sweep()
        rig.show(scene or self.sheet_for(piece).scene)
        try:
            return self._sweep()
        finally:
            rig.show(None)

    def sheet_for(self, piece: int | str) -> "Sheet":
        """The sheet that a simulated station sees for this piece id."""
        from models.synthetic.veneer import make_sheet

        assert self._config.simulator is not None
        return make_sheet(self._config.simulator.seed << 32 | zlib.crc32(str(piece).encode()))

    def _health(self, fault: NotInspected | None, warnings: list[str]) -> Health:
        words = (*warnings, *(finding.message for finding in self._findings if not finding.stop))
        digest = self._digest if self.calibration else None
        if fault is None:
            return Health("ready", Reason.NONE, "", words, digest, self._drift)
        if fault.reason is Reason.CALIBRATING:
            return Health("calibrating", fault.reason, str(fault), (), digest)
        return Health("fault", fault.reason, str(fault), words, digest, self._drift)

    def _get_ready(self) -> list[str]:
        """Warnings; or raises what keeps the station from taking a piece."""
        if not self._borrow and lending.is_wanted(self._config):
            self._let_go()
            raise NotInspected(Reason.CALIBRATING, "A calibration or a check has the devices.")
        was_open, known = self._setup is not None, self._digest
        self._take_up_calibration()
        setup = self._setup or self._take_devices()
        if self.calibration is None:
            raise NotInspected(Reason.NO_CALIBRATION, self._why_uncalibrated)
        warnings = check_calibration(self._config, self.calibration.description, setup)
        if not was_open or known != self._digest:
            with suppress(DeviceError):  # The sweep will meet the same fault, and report it.
                park(self.devices.camera, self.devices.selector, self._steps())
        return warnings

    def _let_go(self) -> None:
        if self._setup is not None:
            self.devices.release()
        self._held.close()
        self._setup = self._open_failure = self._sweep_failure = None

    def _take_devices(self) -> Setup:
        if self._open_failure and time.monotonic() - self._tried_s < _RETRY_S:
            raise NotInspected(self._open_failure.reason, str(self._open_failure))
        try:
            take = lending.borrowed if self._borrow else lending.owned
            self._held.enter_context(take(self._config))
            self.devices.open()
            self._setup = setup_of(self._config, self.devices.camera.mode)
        except (WoodscanError, OSError) as error:
            self.devices.release()
            self._held.close()
            self._open_failure = NotInspected(Reason.DEVICE_FAULT, str(error))
            self._tried_s = time.monotonic()
            raise self._open_failure from error
        self._open_failure = None
        return self._setup

    def _take_up_calibration(self) -> None:
        try:
            digest = self._store.in_force()
            if digest is None:
                raise InputError("This station has no calibration. Run `woodscan calibrate`.")
            due = self.calibration is None and time.monotonic() - self._read_s > _RECHECK_S
            if digest != self._digest or due:
                # The old maps go first, so that two sets are never in memory.
                self.calibration = self._stray = self._sweep_failure = None
                self._digest, self._read_s = digest, time.monotonic()
                self._findings, self._drift = [], {}
                self.calibration = self._store.load(digest)
                self.calibration.valid_when_registered  # noqa: B018 (not on the first piece's time)
                blank_slot = self._config.selector.blank_slot
                self._stray = StrayWatch(self.calibration.flat, self._steps(), blank_slot)
        except InputError as error:
            self.calibration, self._why_uncalibrated = None, str(error)

    def _steps(self) -> list[Step]:
        assert self.calibration is not None
        description, gain = self.calibration.description, self._config.camera.gain
        slots = zip(description.setup.slots, description.exposure_us, strict=True)
        return [Step(slot, exposure_us, gain) for slot, exposure_us in slots]

    def _sweep(self) -> PendingShot:
        assert self.calibration and self._digest and self._stray
        devices = self.devices
        pending = PendingShot(self.calibration, self._digest, self._worker, self._config)
        try:
            for band, frame in sweep(
                devices.camera, devices.selector, devices.clock, self._steps()
            ):
                pending.add(band, frame)
            judge = drift_judge(self._config, self.calibration.description.patch)
            self._findings, self._drift = judge.judge(pending.readings), pending.drift
            # A wheel that is stuck would not reach its blank slot.
            turns = all(finding.cause != "wheel" for finding in self._findings)
            if turns and (leak := self._stray.finding(devices, pending.readings)):
                self._findings = [Drift("leak", True, leak)]
        except DeviceError as error:
            reason = Reason.WHEEL_STUCK if isinstance(error, WheelStuck) else Reason.DEVICE_FAULT
            raise self._stopped(reason, str(error)) from error
        for finding in self._findings:
            if finding.stop:
                reason = Reason.WHEEL_STUCK if finding.cause == "wheel" else Reason.DRIFT
                raise self._stopped(reason, finding.message)
        self._sweep_failure = None
        return pending

    def _stopped(self, reason: Reason, message: str) -> NotInspected:
        # What is kept is a copy that is never raised: a traceback would hold the piece's frames.
        self._sweep_failure, self._tried_s = NotInspected(reason, message), time.monotonic()
        return NotInspected(reason, message)
