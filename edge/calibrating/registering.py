"""Looking at the target, in as many places as it takes to cover the field."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from calibration.measuring.dots import Dots, Placement, find_dots, place
from calibration.measuring.field import Layout
from calibration.measuring.lens import LensFit, fit_lens
from calibration.measuring.refusal import CalibrationRefused
from calibration.measuring.target import FEWEST_DOTS
from edge.calibrating.bench import Bench
from edge.calibrating.hands import Hands, Request
from edge.calibrating.white import White
from edge.config.calibration import WORST_REGISTRATION_PX, CalibrationSettings

_MOST_PLACEMENTS = 20
_MOST_MOVEMENT_PX = 0.1
_WORST_FIT_PX = 0.4
_FLATTEN = "Glue the target to a flat, rigid board, and check that nothing shakes"


@dataclass(frozen=True)
class Registration:
    fit: LensFit
    blur_px: list[float]


def measure_geometry(
    bench: Bench, hands: Hands, white: White, layout: Layout, settings: CalibrationSettings
) -> Registration:
    bands = range(len(bench.names))
    reference = len(bands) // 2
    request: Request | None = Request(
        "target", "Lay the dot target in the middle of the field, at the height of the wood's face."
    )
    placements: list[Placement] = []
    blurs_px = []
    while request is not None:
        if len(placements) == _MOST_PLACEMENTS:
            raise CalibrationRefused(
                "no-target",
                None,
                f"{_MOST_PLACEMENTS} placements of the target have not covered the field",
                "Print it on larger paper",
            )
        hands.lay(request)
        seen = [_look(bench, white, layout, band, settings.max_blur_px) for band in bands]
        _check_still(bench, seen[0], _look(bench, white, layout, 0, settings.max_blur_px))
        placements.append(place(seen, reference))
        if len(placements[-1].grid) < FEWEST_DOTS:
            raise CalibrationRefused(
                "bad-target",
                None,
                "the dots do not form one square grid in all bands",
                "Use the target from `woodscan calibrate --target`, with a larger `dot_pitch_mm`",
            )
        blurs_px.append([dots.blur_px for dots in seen])
        request = _next_request(placements, seen[reference].pitch_px, layout)
    pitch_mm = settings.dot_pitch_mm * settings.print_scale_pct / 100
    fit = fit_lens(placements, pitch_mm, reference, layout.area, layout.shape)
    _check_fit(bench, fit)
    return Registration(fit, np.mean(blurs_px, axis=0).tolist())


def _look(bench: Bench, white: White, layout: Layout, band: int, max_blur_px: float) -> Dots:
    plane = bench.plane(band, white.exposure_us[band], 2)
    white.flat.apply(band, np.rint(plane).astype(np.uint16), 1.0, plane)
    dots = find_dots(plane, layout.area)
    if dots is None:
        raise CalibrationRefused(
            "no-target",
            bench.names[band],
            f"fewer than {FEWEST_DOTS} of the target's dots can be seen",
            "Lay the target face up, and focus the lens. Print it with a laser printer: inkjet "
            "black is clear in the infrared",
        )
    if dots.blur_px > max_blur_px:
        raise CalibrationRefused(
            "bad-focus",
            bench.names[band],
            f"the picture is out of focus, with edges blurred by {dots.blur_px:.1f} pixels where "
            f"the limit is {max_blur_px:g}",
            "Focus the lens with `woodscan doctor`, and close the aperture if bands disagree",
        )
    return dots


def _check_still(bench: Bench, before: Dots, after: Dots) -> None:
    moved_px = float(np.median(KDTree(before.centres_px).query(after.centres_px)[0]))
    if moved_px > _MOST_MOVEMENT_PX:
        raise CalibrationRefused(
            "bad-target",
            bench.names[0],
            f"the target moved {moved_px:.2f} pixels during one turn of the bands",
            "Keep the target and the camera still, and check that the filters are tight",
        )


def _next_request(placements: list[Placement], pitch_px: float, layout: Layout) -> Request | None:
    """Ask for the place that is furthest from any dot, until none is far."""
    x0, y0, x1, y1 = layout.area
    places = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 2), axis=-1).reshape(-1, 2)
    probes_px = (x0, y0) + (places + 1) / 2 * (x1 - x0, y1 - y0)
    dots = KDTree(np.concatenate([placement.centres_px[0] for placement in placements]))
    gaps_px = dots.query(probes_px)[0]
    if gaps_px.max() < max(3 * pitch_px, 0.08 * (x1 - x0)):
        return None
    x, y = places[gaps_px.argmax()]
    down = ("top edge", "upper half", "middle", "lower half", "bottom edge")[round(2 * y + 2)]
    across = ("left edge", "left half", "middle", "right half", "right edge")[round(2 * x + 2)]
    return Request(
        "target",
        f"Move the target to cover this part of the picture: {down}, {across}. The reference "
        f"patch is at the {layout.side}.",
        (float(x), float(y)),
    )


def _check_fit(bench: Bench, fit: LensFit) -> None:
    if fit.scale_error_mm > _WORST_FIT_PX * fit.geometry.mm_per_px:
        finding = f"the dots lie {fit.scale_error_mm:.2f} mm from where any lens would put them"
        raise CalibrationRefused("bad-target", None, finding, _FLATTEN)
    worst = int(np.argmax(fit.registration_px))
    if fit.registration_px[worst] > WORST_REGISTRATION_PX:
        finding = f"it registers only within {fit.registration_px[worst]:.2f} pixels"
        raise CalibrationRefused("bad-target", bench.names[worst], finding, _FLATTEN)
