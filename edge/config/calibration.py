"""The sections that say how the station is calibrated, and how far it may drift."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from edge.config.section import FilePath, Section

Pixel = Annotated[int, Field(ge=0)]

WORST_REGISTRATION_PX = 0.2


class CalibrationSettings(Section):
    certificate: FilePath | None = None
    """The panel's reflectance by wavelength. Real devices need it."""
    grey_tile: float = Field(default=0.5, ge=0.05, le=0.9)
    grey_tile_certificate: FilePath | None = None
    """Takes the place of `grey_tile`."""
    grey_tolerance_pct: float = Field(default=2.0, gt=0, le=10)
    dot_pitch_mm: float = Field(default=20.0, ge=1, le=100)
    print_scale_pct: float = Field(default=100.0, ge=80, le=120)
    """The printed target's size, as a share of what it should be."""
    max_blur_px: float = Field(default=1.5, gt=0, le=5)
    max_exposure_ms: float = Field(default=100.0, ge=1, le=1000)
    frames: int = Field(default=16, ge=4, le=256)
    """Averaged for each dark and white."""
    samples: int = Field(default=12, ge=6, le=100)
    """Measured by both camera and spectroradiometer."""
    patch_within_px: tuple[Pixel, Pixel, Pixel, Pixel] | None = None
    """Where to look for the reference patch, if the empty table has other bright parts."""
    keep: int = Field(default=30, ge=2, le=1000)


class DriftSettings(Section):
    warn_pct: float = Field(default=10.0, gt=0, le=50)
    stop_pct: float = Field(default=25.0, gt=0, le=50)
    expire_days: float = Field(default=7.0, gt=0, le=366)
    max_movement_px: float = Field(default=1.0, ge=0.25, le=20)

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.warn_pct > self.stop_pct:
            raise ValueError(f"`warn_pct` is above `stop_pct` ({self.stop_pct:g})")
        return self


class CalibrationSections(Section):
    calibration: CalibrationSettings = CalibrationSettings()
    drift: DriftSettings = DriftSettings()


_CERTIFICATE = """\
certificate = "spectralon.csv"  # the panel's own: wavelength in nm, and reflectance
"""
_TEMPLATE = """\
[calibration]
{certificate}grey_tile = 0.5  # the reflectance of the tile that checks each calibration
dot_pitch_mm = 20  # print the target with `woodscan calibrate --target target.pdf`

[drift]
warn_pct = 10  # lamp drift is corrected for every piece; warn from here
stop_pct = 25  # and answer "not inspected" from here
expire_days = 7  # `woodscan calibrate --quick` starts the time again
"""


def template(simulated: bool) -> str:
    return _TEMPLATE.format(certificate="" if simulated else _CERTIFICATE)
