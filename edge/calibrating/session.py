"""One run of `woodscan calibrate`, from borrowing the devices to activation."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from calibration.measuring.refusal import CalibrationRefused
from calibration.record import Calibration, Description
from calibration.store import CalibrationStore
from drivers.errors import InputError
from edge.calibrating.bench import Bench
from edge.calibrating.certificates import Certificates, read_certificates
from edge.calibrating.hands import Hands, Progress
from edge.calibrating.procedure import Procedure
from edge.calibrating.technician import PromptedHands, WatchedHands
from edge.config.station import StationConfig
from edge.devices import Devices, nominal_bands, open_devices
from edge.station.lending import borrowed

HandsFor = Callable[[Devices, Certificates], Hands]


@dataclass(frozen=True)
class Outcome:
    digest: str
    calibration: Calibration
    report: Path | None
    light: dict[str, float] | None
    """After a quick run: each band's light, as a share of what it was at the run before."""


def calibrate(
    config: StationConfig,
    *,
    quick: bool = False,
    progress: Progress = lambda _: None,
    report: bool = True,
    prompts: bool = False,
    hands: HandsFor | None = None,
) -> Outcome:
    """Calibrate and put the result in force, or raise and change nothing.

    Unless given `hands`, a simulated station lays its own references, and a real one asks.
    """
    store = CalibrationStore(config.station.state_dir)
    certificates = read_certificates(config, nominal_bands(config))
    with borrowed(config):
        previous = _in_force(store) if quick else None
        with open_devices(_without_waiting(config)) as devices:
            hands_for = hands or partial(_hands, config, prompts, progress)
            technician = hands_for(devices, certificates)
            procedure = Procedure(config, devices, certificates, technician, progress)
            calibration = procedure.quick(previous) if previous else procedure.full()
        digest = _commit(config, store, calibration, report)
        with suppress(OSError):
            store.prune(config.calibration.keep)
    light = _light_since(previous, calibration.description) if previous else None
    return Outcome(digest, calibration, store.report_path(digest) if report else None, light)


def _light_since(before: Description, now: Description) -> dict[str, float]:
    shares = np.mean(now.patch.rate, axis=1) / np.mean(before.patch.rate, axis=1)
    return dict(zip(now.setup.names, shares.round(4).tolist(), strict=True))


def _commit(
    config: StationConfig, store: CalibrationStore, calibration: Calibration, report: bool
) -> str:
    digest = None
    try:
        digest = store.save(calibration)
        if report:
            from edge.reports.calibration import write_report

            write_report(store.report_path(digest), config, digest, calibration, store)
        store.activate(digest)
    except OSError as error:
        if digest and digest == store.in_force():
            return digest
        if digest:
            store.remove(digest)
        raise InputError(
            f"The calibration cannot be saved in {store.folder}: {error.strerror}. "
            "Nothing was changed."
        ) from error
    return digest


def _in_force(store: CalibrationStore) -> Description:
    digest = store.in_force()
    if digest is None:
        finding = "--quick renews a calibration, and this station has none"
        raise CalibrationRefused("needs-full", None, finding, "Run it without --quick first")
    return store.load(digest).description


def _without_waiting(config: StationConfig) -> StationConfig:
    """Nobody wants to watch a simulated lamp warm up in real time."""
    if config.simulator is None:
        return config
    simulator = config.simulator.model_copy(update={"real_time": False})
    return config.model_copy(update={"simulator": simulator})


def _hands(
    config: StationConfig,
    prompts: bool,
    progress: Progress,
    devices: Devices,
    certificates: Certificates,
) -> Hands:
    if devices.rig is None:
        if prompts:
            return PromptedHands()
        return WatchedHands(Bench(config, devices, progress), devices.clock, progress)
    from edge.calibrating.simulated_hands import SimulatedHands

    simulated = SimulatedHands(devices.rig, certificates, config.calibration.dot_pitch_mm)
    return PromptedHands(simulated) if prompts else simulated
