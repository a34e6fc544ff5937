"""Reflectance as sample ÷ panel × the panel's certified reflectance, saved as it is taken."""

import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration.files.spectra.curves import read_curve
from calibration.files.spectra.record import BRIGHTEST
from calibration.files.spectra.table import GrowingTable
from drivers.clock import Clock
from drivers.devices import Spectroradiometer, Spectrum
from drivers.errors import DeviceError, InputError

REFERENCE_LIFE_S = 15 * 60

_WEAKEST_REFERENCE = 0.002
"""Where the panel gives less than this share of its peak, a ratio would be noise."""


class Bench:
    def __init__(
        self,
        instrument: Spectroradiometer,
        clock: Clock,
        table: Path,
        raw: bool = False,
        certificate: Path | None = None,
    ) -> None:
        self.quantity = "radiance" if raw else "reflectance"
        self._instrument = instrument
        self._clock = clock
        self._certificate_path = certificate
        self._certificate = read_curve(certificate, fraction=True) if certificate else None
        self._perfect_white: NDArray[np.float64] | None = None
        self._reference_s = -np.inf
        # Find out now, and not after the first measurement, that the table cannot be used.
        self._table = GrowingTable(table, self.quantity)
        table.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=table.parent).close()

    @property
    def needs_reference(self) -> bool:
        """Lamps drift, so a reference does not last."""
        is_stale = self._clock.now() - self._reference_s > REFERENCE_LIFE_S
        return self.quantity == "reflectance" and is_stale

    def forget_reference(self) -> None:
        self._reference_s = -np.inf

    def take_reference(self) -> None:
        panel = self._instrument.measure()
        usable = panel.radiance > _WEAKEST_REFERENCE * panel.radiance.max()
        self._perfect_white = np.where(usable, panel.radiance / self._certified(panel), np.nan)
        self._reference_s = self._clock.now()

    def take_sample(self, columns: Mapping[str, str]) -> str:
        """Measure and save one spectrum, and describe it."""
        sample = self._instrument.measure()
        values, grid = sample.radiance, sample.wavelength_nm
        provenance = {
            "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "instrument": self._instrument.identity,
        }
        if self._perfect_white is None:
            summary = f"peak radiance {values.max():.4g} at {grid[values.argmax()]:g} nm"
        else:
            values = values / self._perfect_white
            summary = self._judge(values)
            path = self._certificate_path
            provenance["reference"] = path.name if path else "panel taken as 100%"
        self._table.add(grid, values, {**columns, **provenance})
        return summary

    def _judge(self, reflectance: NDArray[np.float64]) -> str:
        if (median := np.nanmedian(reflectance)) > BRIGHTEST:
            self.forget_reference()
            raise DeviceError(
                f"The sample is {median:.1f} times as bright as the reference, and was not saved. "
                "Measure the white panel again, under the same lamp and at the same height."
            )
        summary = f"mean reflectance {np.nanmean(reflectance):.1%}"
        if blanks := int(np.isnan(reflectance).sum()):
            summary += f"; {blanks} wavelengths left blank, where the lamp is too weak"
        return summary

    def _certified(self, panel: Spectrum) -> NDArray[np.float64] | float:
        if self._certificate is None:
            return 1.0
        certified = self._certificate.at(panel.wavelength_nm, outside=0.0)
        if certified.min() <= 0:
            raise InputError(
                f"{self._certificate_path} must give a reflectance above zero from "
                f"{panel.wavelength_nm[0]:g} to {panel.wavelength_nm[-1]:g} nm, the instrument's "
                "range. Use the panel's whole certificate."
            )
        return certified
