"""The steps of a full and of a quick calibration. They measure and judge, and store nothing."""

from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.bands import BandSet
from calibration.drift import SAME_RATE
from calibration.measuring.field import Layout, find_patch, within
from calibration.measuring.refusal import CalibrationRefused
from calibration.patch import Box
from calibration.record import BandFigures, Calibration, Description, Refinement
from edge.calibrating.bench import Bench
from edge.calibrating.certificates import Certificates
from edge.calibrating.hands import Hands, Progress, Request
from edge.calibrating.refining import Comparison
from edge.calibrating.spot import Spot, check_grey, check_order
from edge.calibrating.white import LAY_PANEL, White, measure_white
from edge.config.station import StationConfig
from edge.devices import Devices, nominal_bands, through
from edge.station.setup import drift_judge, setup_of

_CLEAR = Request("nothing", "Switch the lamp on and clear the table.")
_LAY_GREY = Request("grey tile", "Lay the grey tile in the middle of the field.")
_LAY_WOOD = Request("wood", "Lay a piece of clear, unpainted wood in the middle of the field.")

_PATCH_CHANGE = 0.03
_FULL = "Run `woodscan calibrate` without --quick"


class Procedure:
    def __init__(
        self,
        config: StationConfig,
        devices: Devices,
        certificates: Certificates,
        hands: Hands,
        progress: Progress,
    ) -> None:
        self._config, self._devices, self._certificates = config, devices, certificates
        self._hands, self._progress = hands, progress
        self._setup = setup_of(config, devices.camera.mode)

    def full(self) -> Calibration:
        from edge.calibrating.registering import measure_geometry  # A quick run needs no scipy.

        config, hands, progress = self._config, self._hands, self._progress
        settings, panel = config.calibration, self._certificates.panel
        hands.lay(_CLEAR)
        progress("Finding the reference patch, and waiting for a steady lamp")
        bench = Bench(config, self._devices, progress)
        box, layout, bare_rate = self._prepare(bench)

        hands.lay(LAY_PANEL)
        progress("Setting exposures; taking darks and whites")
        instrument = self._devices.spectroradiometer
        comparison = instrument and Comparison(config, self._devices, instrument, panel)
        white = measure_white(bench, hands, box, layout, settings.frames)

        progress("Registering the bands")
        registration = measure_geometry(bench, hands, white, layout, settings)
        # Only now: a lens out of focus also spills the white onto the patch.
        _check_patch_was_bare(bench, white, bare_rate)
        fit, bands = registration.fit, nominal_bands(config)
        spot = Spot(bench, white, fit.geometry)

        progress("Checking on the grey tile and on wood")
        hands.lay(_LAY_GREY)
        grey = spot.read() * through(bands, panel)
        known = through(bands, self._certificates.grey_tile)
        check_grey(bench.names, grey, known, settings.grey_tolerance_pct)
        hands.lay(_LAY_WOOD)
        check_order(bands, spot.read())

        refinement = None
        if comparison:
            progress("Comparing camera and spectroradiometer")
            bands, refinement = comparison.refine(hands, spot, bands)

        figures = [
            BandFigures(
                **_daily_figures(white, band, through(bands, panel)),
                patch_brightness=white.patch_brightness[band],
                blur_px=registration.blur_px[band],
                registration_px=fit.registration_px[band],
                grey_error_pct=100 * (grey[band] - known[band]),
            )
            for band in range(len(bands))
        ]
        description = Description(
            **_daily_parts(white, bands),
            kind="full",
            setup=self._setup,
            geometry=fit.geometry,
            figures=figures,
            scale_error_mm=fit.scale_error_mm,
            refinement=refinement,
            notes=_notes(bench, white, refinement),
        )
        return Calibration(description, white.scaled(through(bands, panel)))

    def quick(self, previous: Description) -> Calibration:
        """New exposures, darks and whites, if nothing else has changed since `previous`."""
        if difference := previous.setup.difference(self._setup):
            finding = f"the calibration in force cannot be renewed: {difference}"
            raise CalibrationRefused("needs-full", None, finding, _FULL)
        patch, mode = previous.patch, self._setup.mode
        self._hands.lay(LAY_PANEL)
        self._progress("Waiting for a steady lamp")
        bench = Bench(self._config, self._devices, self._progress)
        exposures_us = bench.expose("panel")
        bench.warm_up(patch.box_px, exposures_us[0])
        readings = [patch.read(band, bench.frame(band, us)) for band, us in enumerate(exposures_us)]
        for drift in drift_judge(self._config, patch).judge(readings):
            if drift.stop or drift.cause == "dust":
                swapped = " Or filters were swapped." * (drift.cause == "wheel")
                finding = f"more has changed than --quick can renew. {drift.message}{swapped}"
                raise CalibrationRefused("needs-full", None, finding.rstrip("."), _FULL)

        self._progress("Setting exposures; taking darks and whites")
        layout = Layout(patch.outline_px, (mode.height_px, mode.width_px))
        frames = self._config.calibration.frames
        white = measure_white(bench, self._hands, patch.box_px, layout, frames)
        _check_panel_is_as_bright(bench, white, previous)
        panel = through(previous.bands, self._certificates.panel)
        figures = [
            figure.model_copy(update=_daily_figures(white, band, panel))
            for band, figure in enumerate(previous.figures)
        ]
        renewed = {**_daily_parts(white, previous.bands), "kind": "quick", "figures": figures}
        return Calibration(Description(**dict(previous) | renewed), white.scaled(panel))

    def _prepare(self, bench: Bench) -> tuple[Box, Layout, NDArray[np.float64]]:
        """The patch, the layout, and the patch's counts per microsecond once the lamp is warm."""
        exposures_us = [0.8 * us for us in bench.expose("reference patch")]
        signals = bench.stack(exposures_us, 1).mean - np.float32(bench.black)
        found = find_patch(signals, self._config.calibration.patch_within_px)
        if found is None or not found[1].at_the_edge:
            raise CalibrationRefused(
                "no-patch",
                None,
                "the empty table shows no reference patch",
                "Clear the table. Fix a matt white strip, at least 16 pixels wide, within the "
                "outer quarter of the field. If other parts are bright, set `patch_within_px`",
            )
        box, layout = found
        bench.warm_up(box, exposures_us[0])
        warm = bench.stack(exposures_us, 1)
        return box, layout, (within(warm.mean, box).mean(axis=(1, 2)) - bench.black) / warm.exposure


def _daily_parts(white: White, bands: BandSet) -> dict[str, Any]:
    return {
        "created": datetime.now(UTC),
        "bands": bands.model_copy(update={"noise": tuple(white.noise)}),
        "exposure_us": white.exposure_us,
        "white_exposure": white.exposure,
        "patch": white.patch,
        "hot_pixels": white.hot_pixels,
        "dead_pixels": white.dead_pixels,
    }


def _daily_figures(white: White, band: int, panel: NDArray[np.float64]) -> dict[str, float]:
    return {
        "white_pct": 100 * white.peak[band],
        "evenness_pct": 100 * white.evenness[band],
        "panel_reflectance": float(panel[band]),
    }


def _check_patch_was_bare(bench: Bench, white: White, bare_rate: NDArray[np.float64]) -> None:
    changes = np.abs(np.mean(white.patch.rate, axis=1) / bare_rate - 1)
    if changes.max() > _PATCH_CHANGE:
        raise CalibrationRefused(
            "no-patch",
            bench.names[changes.argmax()],
            f"the reference patch changed by {changes.max():.0%} when the white was laid down",
            "Keep the white off the patch, and shield the patch from the light that it reflects",
        )


def _check_panel_is_as_bright(bench: Bench, white: White, previous: Description) -> None:
    """With no grey tile in a quick run, the patch stands witness for the panel."""
    changes = [figure.patch_brightness for figure in previous.figures] / white.patch_brightness - 1
    worst = int(np.abs(changes).argmax())
    if abs(changes[worst]) > _PATCH_CHANGE:
        raise CalibrationRefused(
            "dirty-panel",
            bench.names[worst],
            f"beside the reference patch, the panel is {changes[worst]:+.0%} off its brightness "
            "at the last full calibration",
            f"Clean the panel and the patch, and centre the panel. Failing that: {_FULL}",
        )


def _notes(bench: Bench, white: White, refinement: Refinement | None) -> list[str]:
    notes = []
    if refinement is None:
        notes.append("No spectroradiometer measured the bands: they rest on filter curves alone.")
    elif not refinement.used:
        notes.append("The configured curves fit the samples as well as refined ones, and are kept.")
    else:
        notes += [
            f"Band {name} reaches beyond the spectroradiometer's range: its filter curve is kept."
            for name, shift_nm in zip(bench.names, refinement.shift_nm, strict=True)
            if shift_nm is None
        ]
    if white.small_panel:
        notes.append("The flat field comes from the board, and its level from the panel.")
    rates = np.log(np.mean(white.patch.rate, axis=1))
    notes += [
        f"Bands {bench.names[one]} and {bench.names[other]} are equally bright on the reference "
        "patch, which cannot show a wheel that misses this one step. Set them apart in the wheel."
        for one, other in pairwise(np.argsort(bench.slots))
        if not bench.leds and abs(rates[one] - rates[other]) < SAME_RATE
    ]
    return notes
