"""The filters or LEDs on offer, and the lamp and sensor that they would work with."""

import re
from pathlib import Path

import numpy as np

from calibration.files.spectra.curves import as_fraction, read_curve
from drivers.errors import InputError
from drivers.optics import APPROXIMATE_SENSOR, WAVELENGTH_NM, Curve, black_body
from edge.config.devices import LampSettings
from edge.devices.curves import curve_on_grid
from models.spectra.camera import Band, Camera

MAX_CURVES = 2000
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".prn")
_EMISSION = re.compile(r"radian|power|emission|flux|intensity", re.IGNORECASE)


def read_camera(lamp: str | None, sensor: Path | None, noise: float, leds: bool) -> Camera:
    """`lamp` is a curve's file, or a halogen lamp's temperature in kelvin."""
    if leds and lamp:
        raise InputError("LEDs are their own lamps. Leave out --lamp.")
    light: Curve | None = None
    if lamp and not lamp.isdecimal():
        light = curve_on_grid(Path(lamp), beyond=None)
    elif not leds:
        kelvin = float(lamp or LampSettings().temperature_k)
        if not 1500 <= kelvin <= 10_000:
            raise InputError(f"--lamp is {lamp}. Give 1500 to 10000 kelvin, or a curve's file.")
        light = black_body(kelvin)
    return Camera(light, curve_on_grid(sensor) if sensor else APPROXIMATE_SENSOR, noise)


def curve_files(folder: Path) -> dict[str, Path]:
    """The folder's curves, by the name that a band made of each would have."""
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in _SUFFIXES]
    files: dict[str, Path] = {}
    for path in (path for path in paths if not path.name.startswith(".")):
        name = "".join(filter(str.isprintable, path.stem))[:34]
        files[f"{name} {len(files)}" if name in files else name] = path
    if not 0 < len(files) <= MAX_CURVES:
        raise InputError(
            f"{folder} has {len(files)} files of curves ({', '.join(_SUFFIXES)}). Expected 1 to "
            f"{MAX_CURVES}, each with a wavelength and a value in every row."
        )
    return files


def read_catalogue(files: dict[str, Path], leds: bool) -> tuple[list[Band], bool, list[str]]:
    """The bands; whether they are LEDs, as `leds` or their headers say; and what was unreadable."""
    bands, emitting, faults = [], set(), []
    for name, path in files.items():
        try:
            curve = read_curve(path)
            emits = leds or bool(_EMISSION.search(curve.title))
            curve = curve if emits else as_fraction(path, curve)
        except InputError as error:
            faults.append(f"Left out: {error}")
            continue
        emitting.add(emits)
        values = np.maximum(curve.at(WAVELENGTH_NM, 0.0), 0.0)
        bands.append(Band(name, values, known_to_nm=np.inf if emits else curve.wavelength_nm[-1]))
    if len(emitting) > 1:
        raise InputError("The catalogue mixes filters and LEDs. Keep each kind in its own folder.")
    if not bands:
        raise InputError(faults[0])
    return bands, emitting.pop(), faults
