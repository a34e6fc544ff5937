"""`spectra filters`: which bands to buy, what they would achieve, and their station section."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from calibration.files.tables import write_csv
from drivers.errors import InputError
from drivers.optics import PIXEL_NOISE, WAVELENGTH_NM
from edge.config.devices import SelectorSettings
from edge.spectra import figures
from edge.spectra.analysis import describe
from edge.spectra.catalogue import curve_files, read_camera, read_catalogue
from edge.spectra.report import Listing, Plot, Report
from models.spectra.camera import (
    LONGEST_EXPOSURE_S,
    MAX_UNMEASURED,
    Band,
    Camera,
    band_weights,
    ideal_bands,
)
from models.spectra.custom_filters import CustomFilters, design_filters, vora_measure
from models.spectra.filter_choice import Outcome, choose_bands, make_offer
from models.spectra.spots import Sampling, Spots, read_spots

USUAL_BANDS = 7
LEAK_WARNING = 0.01
_FRAME_S = 1 / 60
_CURVES_FOLDER = "curves"


@dataclass(frozen=True)
class Wishes:
    bands: int | None = None
    """None takes the fewest that do nearly as well as any number."""
    catalogue: Path | None = None
    leds: bool = False
    lamp: str | None = None
    sensor: Path | None = None
    noise: float = PIXEL_NOISE
    change_s: float | None = None
    """From one band to the next; by default that of the standard wheel, or of LEDs."""
    copy_curves: bool = False
    """Whether the section names copies that travel with it, or the catalogue's own files."""


def choose_filters(
    path: Path, sampling: Sampling, wishes: Wishes, progress: Callable[[str], None]
) -> Report:
    spots = read_spots(path, sampling, (WAVELENGTH_NM[0], WAVELENGTH_NM[-1]), smooth=True)
    files = curve_files(wishes.catalogue) if wishes.catalogue else {}
    if files:
        offered, leds, warnings = read_catalogue(files, wishes.leds)
    else:
        offered, leds, warnings = ideal_bands(spots.wavelength_nm, wishes.leds), wishes.leds, []
    camera = read_camera(wishes.lamp, wishes.sensor, wishes.noise, leds)
    usable = _usable(offered, camera, spots, wishes.bands or 1, warnings)
    most = min(max(USUAL_BANDS, wishes.bands or 0), len(usable))
    offer = make_offer(usable, camera, spots.wavelength_nm, most)
    outcomes = choose_bands(spots, offer, progress)

    count = wishes.bands or _enough(outcomes)
    sets = {number: _in_order(usable, each.bands) for number, each in outcomes.items()}
    chosen, outcome = sets[count], outcomes[count]
    cycle_s = {number: _cycle_s(bands, camera, wishes.change_s) for number, bands in sets.items()}
    light = np.interp(spots.wavelength_nm, WAVELENGTH_NM, camera.light)
    custom = design_filters(spots, light, count)
    vora = vora_measure(custom.loadings, offer.weights[outcome.bands])

    used = {band.name: files[band.name] for band in chosen if files}
    copies = {name: f"{_CURVES_FOLDER}/{file.name}" for name, file in used.items()}
    named = copies if wishes.copy_curves else {name: str(at.resolve()) for name, at in used.items()}
    section = band_section(chosen, named, leds)
    by_count = [
        {
            "count": number,
            "bands": [band.name for band in sets[number]],
            "error_pct": each.error_pct,
            "interval_pct": each.interval_pct,
            "cycle_s": cycle_s[number],
            "evenly_spaced": [band.name for band in _in_order(usable, each.evenly_spaced)],
            "evenly_spaced_error_pct": each.evenly_spaced_error_pct,
        }
        for number, each in outcomes.items()
    ]
    return Report(
        title=f"{'LEDs' if leds else 'Filters'} for {path.name}",
        summary=[
            describe(spots),
            f"Buy {', '.join(map(_to_order, chosen))}. Single pixels of unseen "
            f"{'spectra' if spots.specimens is None else 'specimens'} would be wrong "
            f"{outcome.error_pct:.1f}% of the time (95% interval {outcome.interval_pct[0]:.1f} to "
            f"{outcome.interval_pct[1]:.1f}%), and the camera would need about "
            f"{cycle_s[count]:.2f} s a piece.",
        ],
        warnings=[*spots.notes, *warnings, *_cautions(chosen, camera)],
        sections={
            "How many bands": _by_count(outcomes, sets, cycle_s),
            "The chosen bands": _chosen(chosen, camera),
            "Custom filters": _custom(spots, custom, vora),
        },
        values={
            "source": str(path),
            **by_count[count - 1],
            "by_count": by_count,
            "infrared_leak": {band.name: camera.infrared_leak(band) for band in chosen},
            "vora": vora,
            "custom_filters": {"wavelength_nm": spots.wavelength_nm, **vars(custom)},
            "station_section": section,
        },
        files={
            "bands.toml": section.encode(),
            **{copies[name]: file.read_bytes() for name, file in used.items()},
            **_custom_files(spots, custom),
        },
        snippet=section,
    )


def _usable(
    bands: list[Band], camera: Camera, spots: Spots, least: int, warnings: list[str]
) -> list[Band]:
    """Those whose light the spectra cover. What wood does beyond them is never guessed."""
    grid_nm = spots.wavelength_nm
    responses = np.reshape([band.curve * camera.light for band in bands], (-1, len(WAVELENGTH_NM)))
    unmeasured = band_weights(WAVELENGTH_NM, responses, grid_nm)[1] > MAX_UNMEASURED
    usable = [band for band, out in zip(bands, unmeasured, strict=True) if not out]
    left = [band for band, out in zip(bands, unmeasured, strict=True) if out and not band.ideal_nm]
    reason = (
        f"over {MAX_UNMEASURED:.0%} of their light from outside the spectra's {grid_nm[0]:g} to "
        f"{grid_nm[-1]:g} nm"
    )
    if len(usable) < least:
        raise InputError(
            f"Only {len(usable)} of the {len(bands)} bands on offer can be judged, and {least} are "
            f"wanted. Any others get {reason}."
        )
    leaking = [band.name for band in left if camera.infrared_leak(band) > MAX_UNMEASURED]
    beyond = [band.name for band in left if band.name not in leaking]
    if leaking:
        warnings.append(f"Left out for infrared leaks, which bring {reason}: {', '.join(leaking)}.")
    if beyond:
        warnings.append(f"Left out because they get {reason}, or none: {', '.join(beyond)}.")
    return usable


def _to_order(band: Band) -> str:
    return "{:g} nm ({:g} nm wide)".format(*band.ideal_nm) if band.ideal_nm else band.name


def _in_order(bands: list[Band], indices: list[int]) -> list[Band]:
    return sorted((bands[index] for index in indices), key=lambda band: sum(band.pass_band_nm))


def _enough(outcomes: dict[int, Outcome]) -> int:
    best = min(each.error_pct for each in outcomes.values())
    return next(count for count, each in outcomes.items() if each.error_pct <= 1.1 * best + 0.2)


def _cycle_s(bands: list[Band], camera: Camera, change_s: float | None) -> float:
    """The wheel sweeps back and forth, so there is one change fewer than there are bands."""
    if change_s is None:
        selector = SelectorSettings(kind="leds" if camera.lamp is None else "servo")
        turn_deg = (selector.pulses_us[1] - selector.pulses_us[0]) / selector.pulse_us_per_deg
        change_s = selector.settling_s
        change_s += 0 if camera.lamp is None else turn_deg / 60 * selector.s_per_60_deg
    exposures_s = sum(min(camera.exposure_s(band), LONGEST_EXPOSURE_S) for band in bands)
    return exposures_s + len(bands) * _FRAME_S + (len(bands) - 1) * change_s


def _cautions(bands: list[Band], camera: Camera) -> list[str]:
    cautions = []
    for band in bands:
        if (leak := camera.infrared_leak(band)) > LEAK_WARNING:
            cautions.append(
                f"{band.name} has an infrared leak: {leak:.0%} of its signal comes from far beyond "
                "its pass-band. A blocking filter would remove it."
            )
        unknown = camera.light[band.known_to_nm < WAVELENGTH_NM].sum() / camera.light.sum()
        if unknown > LEAK_WARNING:
            cautions.append(
                f"The curve of {band.name} ends at {band.known_to_nm:g} nm, so an infrared leak "
                "would not show. Ask the supplier for its blocking up to 1100 nm."
            )
    return cautions


def band_section(bands: Sequence[Band], curves: dict[str, str], leds: bool) -> str:
    """`[[bands]]` tables, to take the place of those in a station file."""
    lines = ['# These are LEDs: set kind = "leds" under [selector].\n'] * leds
    if len(bands) > SelectorSettings().blank_slot:
        lines.append(f"# Under [selector], list enough slots and set blank_slot = {len(bands)}.\n")
    for slot, band in enumerate(bands):
        keys: dict[str, object] = {"name": band.name, "slot": slot}
        if band.ideal_nm:
            keys["centre_nm"], keys["width_nm"] = map(round, band.ideal_nm)
        else:
            keys["curve"] = curves[band.name]
        pairs = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items()
        )
        lines.append("[[bands]]\n" + "".join(pairs))
    return "\n".join(lines)


def _by_count(
    outcomes: dict[int, Outcome], sets: dict[int, list[Band]], cycle_s: dict[int, float]
) -> list[Listing | Plot]:
    rows = [
        [
            f"{count}: {', '.join(band.name for band in sets[count])}",
            f"{each.error_pct:.1f}",
            f"{each.evenly_spaced_error_pct:.1f}",
            f"{cycle_s[count]:.2f}",
        ]
        for count, each in outcomes.items()
    ]
    return [
        Listing(
            "Held-out error and cycle time",
            ["Bands", "Error (%)", "Evenly spaced (%)", "Cycle (s)"],
            rows,
            "The error is that of one noisy pixel, with bands chosen afresh inside each fold. "
            "Evenly spaced is the error of as many bands spread over the range, for comparison.",
        ),
        Plot("The shade is a 95% interval.", partial(figures.error_and_time, outcomes, cycle_s)),
    ]


def _chosen(bands: list[Band], camera: Camera) -> list[Listing | Plot]:
    rows = [
        [
            band.name,
            "{:g}–{:g}".format(*band.pass_band_nm),
            f"{camera.noise_pct(band):.2f}",
            f"{100 * camera.infrared_leak(band):.1f}",
        ]
        for band in bands
    ]
    return [
        Listing("Each band", ["Band", "Passes (nm)", "Noise (%)", "Infrared leak (%)"], rows),
        Plot("With lamp and sensor.", partial(figures.chosen_bands, bands, camera.light)),
    ]


def _custom(spots: Spots, custom: CustomFilters, vora: float) -> list[Listing | Plot]:
    names = [f"PC{number}" for number in custom.components]
    loadings = dict(zip(names, custom.loadings, strict=True))
    return [
        Listing(
            f"How well each set spans the loadings {', '.join(names)}",
            ["Set", "Vora's measure"],
            [["Custom filters", f"{custom.vora:.3f}"], ["The chosen bands", f"{vora:.3f}"]],
            "1 is a perfect span. Bands are chosen for their error, which needs no high measure.",
        ),
        Plot(
            "Smooth transmittance curves, which a maker could supply in place of the bands above.",
            partial(figures.custom_filters, spots.wavelength_nm, loadings, custom.transmittance),
        ),
    ]


def _custom_files(spots: Spots, custom: CustomFilters) -> dict[str, bytes]:
    files = {}
    for number, curve in enumerate(custom.transmittance, 1):
        text = io.StringIO()
        rows = np.column_stack([spots.wavelength_nm, curve.round(5)]).tolist()
        write_csv(text, ["wavelength_nm", "transmittance"], rows)
        files[f"custom/filter-{number}.csv"] = text.getvalue().encode()
    return files
