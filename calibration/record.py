"""A calibration, and developing frames with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime

from calibration.bands import BandSet
from calibration.capture import Capture
from calibration.crew import share
from calibration.cube import Cube
from calibration.cube_memory import CubeMemory
from calibration.drift import UNLIT
from calibration.flatfield import FlatField, Mask
from calibration.geometry import Geometry, Warp
from calibration.patch import PatchReading, ReferencePatch
from calibration.stored import Stored
from drivers.devices import Frame, SensorMode
from drivers.errors import InputError


class Setup(Stored):
    """What a calibration is valid for."""

    mode: SensorMode
    names: tuple[str, ...]
    slots: tuple[int, ...]
    centres_nm: tuple[float, ...]
    """Of the configured filter curves, to the nearest nanometre."""
    simulated: bool

    def difference(self, now: "Setup") -> str | None:
        """In words, why a calibration made for this setup is no good for `now`."""
        for then_words, now_words in zip(self._words(), now._words(), strict=True):
            if then_words != now_words:
                return f"it was made for {then_words}, and the station has {now_words}"
        return None

    def _words(self) -> tuple[str, ...]:
        bands = zip(self.names, self.centres_nm, self.slots, strict=True)
        return (
            "a simulated rig" if self.simulated else "real devices",
            _mode_in_words(self.mode),
            "bands " + ", ".join(f"{name} ({nm:g} nm, slot {slot})" for name, nm, slot in bands),
        )


class BandFigures(Stored):
    """How well one band measured up."""

    white_pct: float
    """The brightest part of the white, as a share of full scale."""
    evenness_pct: float
    """The dimmest part of the white, as a share of the brightest."""
    panel_reflectance: float
    patch_brightness: float
    """The reference patch's counts over the panel's, at the last full calibration."""
    blur_px: float
    registration_px: float
    """RMS distance between the target's dots in this band and in the middle band."""
    grey_error_pct: float


class Refinement(Stored):
    """What the spectroradiometer added. Residuals are on patches left out of the fit."""

    instrument: str
    patches: int
    shift_nm: list[float | None]
    """Each band's fitted shift; None for a band beyond the instrument's range."""
    nominal_residual_pct: float
    residual_pct: float
    used: bool
    """False where the fit did no better than the configured curves, which were kept."""


class Description(Stored):
    """All of a calibration but its maps."""

    format_version: Literal[1] = 1
    created: AwareDatetime
    kind: Literal["full", "quick"]
    setup: Setup
    bands: BandSet
    exposure_us: tuple[float, ...]
    """What to ask of the camera."""
    white_exposure: tuple[float, ...]
    """Microseconds times gain, as the camera reported them for the white."""
    geometry: Geometry
    patch: ReferencePatch
    figures: list[BandFigures]
    hot_pixels: int
    dead_pixels: int
    scale_error_mm: float
    """RMS distance of the target's dots from where the lens model puts them."""
    refinement: Refinement | None
    notes: list[str]


@dataclass(frozen=True)
class Calibration:
    description: Description
    flat: FlatField

    def develop(self, capture: Capture, *, register: bool = True, threads: int = 1) -> Cube:
        """Reflectance, corrected for lamp drift.

        Without `register` the cube stays on the sensor's grid; the patch's strip is invalid.
        """
        setup = self.description.setup
        if (capture.mode, capture.band_names) != (setup.mode, setup.names):
            raise InputError(
                f"The capture has {_mode_in_words(capture.mode)} and bands "
                f"{', '.join(capture.band_names)}, but the calibration is for "
                f"{_mode_in_words(setup.mode)} and bands {', '.join(setup.names)}."
            )
        development = Development(self, register=register)
        jobs = []
        for band, frame in enumerate(capture.frames):
            jobs += development.jobs(band, frame, self.description.patch.read(band, frame), threads)
        share(jobs, threads)
        return development.cube()

    @cached_property
    def memory(self) -> CubeMemory:
        return CubeMemory()

    @cached_property
    def warps(self) -> list[Warp]:
        return [self.description.geometry.warp(band) for band in range(len(self.flat.gain))]

    @cached_property
    def valid_on_sensor(self) -> NDArray[np.bool_]:
        valid = np.ones(self.flat.gain.shape[1:], np.bool_)
        for band in range(len(self.flat.gain)):
            _strike(valid, self.flat.blind(band))
        return valid

    @cached_property
    def valid_when_registered(self) -> NDArray[np.bool_]:
        valid = np.ones(self.description.geometry.shape, np.bool_)
        for band, warp in enumerate(self.warps):
            if (blind := self.flat.blind(band)) is not None:
                _strike(valid, warp.resample_mask(blind))
        return valid


class Development:
    """One cube in the making. Bands come in any order, each while the next is being taken."""

    def __init__(self, calibration: Calibration, *, register: bool = True) -> None:
        self._calibration, self._register = calibration, register
        valid = calibration.valid_when_registered if register else calibration.valid_on_sensor
        self._valid = valid.copy()
        self.reflectance = calibration.memory.empty((len(calibration.flat.gain), *valid.shape))

    def jobs(
        self, band: int, frame: Frame, light: PatchReading, threads: int
    ) -> list[Callable[[], None]]:
        """Together they add the band. They may run at once, and beside those of other bands."""
        geometry = self._calibration.description.geometry
        parts = geometry.parts(threads) if self._register else [slice(None)]
        return [partial(self._add, band, frame, light, rows) for rows in parts]

    def _add(self, band: int, frame: Frame, light: PatchReading, rows: slice) -> None:
        flat, out, valid = self._calibration.flat, self.reflectance[band, rows], self._valid[rows]
        if frame.counts.shape != flat.gain.shape[1:]:
            raise InputError(
                f"The frame is shaped {frame.counts.shape}, but the references are "
                f"{flat.gain.shape[1:]}. Calibrate in this sensor mode."
            )
        if light.share < UNLIT:
            out.fill(0)
            valid.fill(False)
            return
        white_exposure = self._calibration.description.white_exposure[band]
        scale = white_exposure / (frame.exposure_us * frame.gain * light.share)
        if not self._register:
            _strike(valid, flat.apply(band, frame.counts, scale, out))
            return
        warp, seen = self._calibration.warps[band].part(rows, len(frame.counts))
        plane = np.empty(frame.counts[seen].shape, np.float32)
        glints = flat.apply(band, frame.counts, scale, plane, seen.start)
        warp.resample(plane, out, seen.start)
        if glints is not None:
            _strike(valid, warp.resample_mask(glints, seen.start))

    def cube(self) -> Cube:
        description = self._calibration.description
        return Cube(
            self.reflectance,
            self._valid,
            description.bands,
            description.geometry.mm_per_px,
            description.setup.simulated,
        )


def _strike(valid: NDArray[np.bool_], unmeasured: Mask | None) -> None:
    if unmeasured is not None:
        valid[unmeasured != 0] = False  # Only ever writing False lets bands do this at once.


def _mode_in_words(mode: SensorMode) -> str:
    return f"camera {mode.model} at {mode.width_px}×{mode.height_px}, {mode.bit_depth} bits"
