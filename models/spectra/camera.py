"""What a camera would read from spot spectra, through given filters or LEDs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drivers.optics import PIXEL_NOISE, WAVELENGTH_NM, Curve, band_pass
from models.components import Floats

MAX_UNMEASURED = 0.05
"""The share of a band's signal that may come from wavelengths the spectra do not cover."""
IDEAL_WIDTHS_NM = (20.0, 40.0, 80.0)
BRIGHTEST_EXPOSURE_S = 0.003
"""What the best-lit 40 nm band needs to fill the sensor's range on white."""
LONGEST_EXPOSURE_S = 0.016
"""One frame. A band that needs longer is under-exposed instead, and so is noisier."""


def band_weights(response_nm: Floats, response: Floats, grid_nm: Floats) -> tuple[Floats, Floats]:
    """(band, wavelength) weights on `grid_nm`, and the share of each band that lies beyond it.

    That share is given to the nearest end, so callers keep it under `MAX_UNMEASURED`.
    """
    shares = response / np.maximum(response.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    hats = np.array([np.interp(response_nm, grid_nm, hat) for hat in np.eye(len(grid_nm))])
    margin = np.median(np.diff(grid_nm)) / 2
    inside = (response_nm >= grid_nm[0] - margin) & (response_nm <= grid_nm[-1] + margin)
    return shares @ hats.T, 1 - shares[:, inside].sum(axis=1)


@dataclass(frozen=True)
class Band:
    """A filter or an LED that could be bought."""

    name: str
    curve: Curve
    """A filter's transmittance, or an LED's power."""
    ideal_nm: tuple[float, float] | None = None
    """Centre and width, where it is an ideal pass-band."""
    known_to_nm: float = np.inf
    """Where the supplier's curve ends."""

    @property
    def pass_band_nm(self) -> tuple[float, float]:
        """The ends of the first stretch above half height; any later one is a leak."""
        high = np.append(self.curve >= self.curve.max() / 2, False)
        first = int(high.argmax())
        return WAVELENGTH_NM[first], WAVELENGTH_NM[first + int(high[first:].argmin()) - 1]


def ideal_bands(grid_nm: Floats, leds: bool) -> list[Band]:
    """Pass-bands every 10 nm, of each width, that lie within the spectra."""
    low, high = max(grid_nm[0], WAVELENGTH_NM[0]), min(grid_nm[-1], 1050)
    return [
        Band(
            f"{centre:g}nm_w{width:g}", band_pass(centre, width, 2 if leds else 6), (centre, width)
        )
        for width in IDEAL_WIDTHS_NM
        for centre in np.arange(400.0, 1051.0, 10.0).tolist()
        if low <= centre - width / 2 and centre + width / 2 <= high
    ]


@dataclass(frozen=True)
class Camera:
    lamp: Curve | None
    """None where the bands are LEDs, each driven as hard as it needs."""
    sensor: Curve
    noise: float = PIXEL_NOISE
    """Standard deviation of a well-exposed pixel's reflectance, as a fraction."""

    @property
    def light(self) -> Curve:
        return self.sensor if self.lamp is None else self.lamp * self.sensor

    @cached_property
    def _brightest(self) -> float:
        return float(np.convolve(self.light, band_pass(700, 40)).max())

    def exposure_s(self, band: Band) -> float:
        """What the band needs, even if that is more than it gets."""
        if self.lamp is None:
            return BRIGHTEST_EXPOSURE_S
        return BRIGHTEST_EXPOSURE_S * self._brightest / max(float(self.light @ band.curve), 1e-12)

    def noise_pct(self, band: Band) -> float:
        shortfall = max(self.exposure_s(band) / LONGEST_EXPOSURE_S, 1.0)
        return 100 * self.noise * float(np.sqrt(shortfall))

    def infrared_leak(self, band: Band) -> float:
        """The share of the band's signal that comes from infrared well past its pass-band."""
        response = self.light * band.curve
        beyond = max(band.pass_band_nm[1] + 80, 700) < WAVELENGTH_NM
        return float(response[beyond].sum() / max(response.sum(), 1e-12))
