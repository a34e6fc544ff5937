"""Exposures, darks and the white: the part of a calibration that is renewed daily."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.flatfield import FlatField
from calibration.measuring import field
from calibration.measuring.field import Layout, binned, within
from calibration.measuring.refusal import CalibrationRefused
from calibration.patch import Box, ReferencePatch, cell_means
from edge.calibrating.bench import Bench, Stack
from edge.calibrating.hands import Hands, Request
from models.components import Floats

LAY_PANEL = Request(
    "panel", "Lay the Spectralon panel in the middle of the field, clear of the reference patch."
)
_LAY_BOARD = Request(
    "board",
    "The panel is smaller than the field. Replace it with a plain matt white board that covers "
    "the field, all but the reference patch.",
)

DIMMEST_CORNER = 0.2
_DEEPEST_MARK = 0.04
_MOST_BAD = 0.01
_SAME_DARK = 0.0004
_WOOD = 0.4
_BILINEAR_NOISE = 2 / 3


@dataclass(frozen=True)
class White:
    """Everything here is relative to the panel, as if it reflected 100%."""

    flat: FlatField
    patch: ReferencePatch
    exposure_us: list[float]
    exposure: list[float]
    noise: list[float]
    """Of a registered pixel of wood."""
    peak: list[float]
    evenness: list[float]
    patch_brightness: Floats
    """The patch's counts over those of the panel at its brightest."""
    hot_pixels: int
    dead_pixels: int
    small_panel: bool

    def scaled(self, panel_reflectance: Floats) -> FlatField:
        return replace(self.flat, unit=self.flat.unit * panel_reflectance)


def measure_white(bench: Bench, hands: Hands, box: Box, layout: Layout, frames: int) -> White:
    """The panel is on the table."""
    exposures_us = bench.expose("panel")
    dark, dark_variance = bench.darks(exposures_us, frames)
    panel = sheet = bench.stack(exposures_us, frames)
    panel_bins = bins = _bins(panel, dark, layout)
    on_patch = _on_patch(panel, dark, box)
    brightness = on_patch / panel_bins.max(axis=(1, 2))
    _check_panel_is_there(bench, panel_bins, on_patch)

    level = np.ones(len(dark))
    small_panel = bool(_evenness(bins).max() < DIMMEST_CORNER)
    if small_panel:
        hands.lay(_LAY_BOARD)
        sheet = bench.stack(exposures_us, frames)
        bins = _bins(sheet, dark, layout)
    _check_sheet(bench, sheet, bins, layout, "board" if small_panel else "panel")
    if small_panel:
        level = _board_level(bench, panel_bins, bins) * on_patch / _on_patch(sheet, dark, box)

    hot = field.hot_pixels(dark[int(np.argmax(exposures_us))], bench.full_scale)
    dead = field.dead_pixels((sheet.mean - dark).mean(axis=0), layout.area) & ~hot
    if (hot | dead).mean() > _MOST_BAD:
        raise CalibrationRefused(
            "bad-sensor",
            None,
            f"the sensor has {hot.sum()} hot and {dead.sum()} dead pixels, over {_MOST_BAD:.0%}",
            "Cool the camera, add light so that exposures are shorter, or replace it",
        )
    beside = np.ones(layout.shape, np.uint8)
    within(beside, layout.area)[:] = 0
    unusable = sheet.clipped | (cv2.erode(beside, np.ones((5, 5), np.uint8)) > 0)
    flat = FlatField.from_references(
        _shared(dark, hot, bench.full_scale),
        sheet.mean,
        level,
        bench.full_scale,
        bad=hot | dead,
        unusable=unusable,
    )
    signal = bins.mean(axis=(1, 2))
    shot = np.maximum(np.array(sheet.variance) - dark_variance, 0) * _WOOD / level
    return White(
        flat=flat,
        patch=_patch(bench, sheet, dark, box, layout),
        exposure_us=exposures_us,
        exposure=sheet.exposure,
        noise=(_BILINEAR_NOISE * np.sqrt(dark_variance + shot) * level / signal).tolist(),
        peak=((panel_bins.max(axis=(1, 2)) + bench.black) / bench.full_scale).tolist(),
        evenness=_evenness(bins).tolist(),
        patch_brightness=brightness,
        hot_pixels=int(hot.sum()),
        dead_pixels=int(dead.sum()),
        small_panel=small_panel,
    )


def _shared(
    dark: NDArray[np.float32], hot: NDArray[np.bool_], full_scale: int
) -> NDArray[np.float32]:
    """One dark for all bands, unless exposures are long enough for dark current to show."""
    mean = dark.mean(axis=0, keepdims=True)
    worst = max(np.sqrt(np.mean((plane - mean[0])[~hot] ** 2)) for plane in dark)
    return mean if worst < _SAME_DARK * full_scale else dark


def _bins(stack: Stack, dark: NDArray[np.float32], layout: Layout) -> NDArray[np.float32]:
    return np.stack([binned(signal) for signal in within(stack.mean - dark, layout.area)])


def _on_patch(stack: Stack, dark: NDArray[np.float32], box: Box) -> Floats:
    return np.asarray((within(stack.mean, box) - within(dark, box)).mean(axis=(1, 2)), np.float64)


def _evenness(bins: NDArray[np.float32]) -> Floats:
    return np.asarray(bins.min(axis=(1, 2)) / np.maximum(bins.max(axis=(1, 2)), 1), np.float64)


def _check_panel_is_there(bench: Bench, bins: NDArray[np.float32], on_patch: Floats) -> None:
    """Exposure can make anything look white. The reference patch tells what white is."""
    shares = bins.max(axis=(1, 2)) / np.maximum(on_patch, 1)
    if shares.min() < 0.75:
        raise CalibrationRefused(
            "no-panel",
            bench.names[shares.argmin()],
            f"the panel is missing: nothing in the field is over {shares.min():.0%} as bright as "
            "the reference patch",
            "Lay the Spectralon panel face up in the middle of the field",
        )
    if shares.max() > 10:
        raise CalibrationRefused(
            "no-patch",
            bench.names[shares.argmax()],
            "the reference patch is dark",
            "Uncover it. If it has been moved, run a full calibration",
        )


def _check_sheet(
    bench: Bench, sheet: Stack, bins: NDArray[np.float32], layout: Layout, what: str
) -> None:
    evenness, clipped = _evenness(bins), within(sheet.clipped, layout.area).mean(axis=(1, 2))
    if clipped.max() > 0.002:
        raise CalibrationRefused(
            "clipped",
            bench.names[clipped.argmax()],
            f"{clipped.max():.1%} of the {what} is clipped",
            "Use a matt surface, and light it at 45° so that the lamp is not mirrored in it",
        )
    if evenness.min() < DIMMEST_CORNER:
        raise CalibrationRefused(
            "uneven",
            bench.names[evenness.argmin()],
            f"the dimmest part of the {what} has {evenness.min():.0%} of the light of the "
            f"brightest, where {DIMMEST_CORNER:.0%} is needed",
            f"Make the {what} cover the field, spread the light, and centre this band's slot",
        )
    marks = [field.deepest_mark(band) for band in bins]
    marked = [band for band, (depth, _) in enumerate(marks) if depth > _DEEPEST_MARK]
    if marked:
        worst = max(marked, key=lambda band: marks[band][0])
        depth, (x, y) = marks[worst]
        raise CalibrationRefused(
            "dirty-panel",
            bench.names[worst],
            f"the {what} is dirty: a mark near pixel ({x + layout.area[0]}, {y + layout.area[1]}) "
            f"takes {depth:.0%} of the light, and the limit is {_DEEPEST_MARK:.0%}",
            f"Clean the {what}. If the mark stays put when the {what} is moved, clean "
            + ("this filter" if len(marked) == 1 < len(bins) else "the window and the lens"),
        )


def _board_level(bench: Bench, panel: NDArray[np.float32], board: NDArray[np.float32]) -> Floats:
    """The board's reflectance over the panel's, from the place where both have lain."""
    inside = field.panel_interior(panel.mean(axis=0))
    if inside.sum() < 9:
        raise CalibrationRefused(
            "no-panel",
            None,
            f"the panel is under {7 * field.BIN_PX} pixels across",
            "Use a larger panel",
        )
    ratios = panel[:, inside] / board[:, inside]
    clean = np.percentile(ratios, 75, axis=1)
    depths = 1 - ratios.min(axis=1) / clean
    if depths.max() > _DEEPEST_MARK:
        raise CalibrationRefused(
            "dirty-panel",
            bench.names[depths.argmax()],
            f"the panel is dirty: a mark takes {depths.max():.0%} of the light, and the limit is "
            f"{_DEEPEST_MARK:.0%}",
            "Clean the panel as its maker says",
        )
    return np.asarray(1 / np.median(ratios, axis=1), np.float64)


def _patch(
    bench: Bench, sheet: Stack, dark: NDArray[np.float32], box: Box, layout: Layout
) -> ReferencePatch:
    dark_cells = np.array([cell_means(plane, box) for plane in dark])
    cells = np.array([cell_means(plane, box) for plane in sheet.mean])
    return ReferencePatch(
        box_px=box,
        outline_px=layout.outline,
        dark=dark_cells.tolist(),
        rate=((cells - dark_cells) / np.array(sheet.exposure)[:, None]).tolist(),
        full_scale=bench.full_scale,
    )
