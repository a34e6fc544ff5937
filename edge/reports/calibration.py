"""The report of one calibration. The line stands while it is written, so it uses no matplotlib."""

from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from calibration.bands import BandSet
from calibration.geometry import Geometry
from calibration.measuring.field import Layout, binned, within
from calibration.record import Calibration, Description
from calibration.store import CalibrationStore
from edge.calibrating.bench import DIMMEST_WHITE
from edge.calibrating.white import DIMMEST_CORNER
from edge.config.calibration import WORST_REGISTRATION_PX
from edge.config.station import StationConfig
from edge.reports.charts import Chart, line_chart, round_numbers
from edge.reports.page import picture_uri, write_page

_ARROWS = (13, 9)


def write_report(
    path: Path,
    config: StationConfig,
    digest: str,
    calibration: Calibration,
    store: CalibrationStore,
) -> None:
    description = calibration.description
    alike = [each for each in store.history().values() if each.setup == description.setup]
    write_page(
        path,
        "calibration.html",
        config=config,
        digest=digest,
        made=description,
        limits={
            "white_pct": 100 * DIMMEST_WHITE,
            "evenness_pct": 100 * DIMMEST_CORNER,
            "registration_px": WORST_REGISTRATION_PX,
        },
        responses=_responses(description.bands),
        light=_light(calibration),
        lens=_lens(description.geometry),
        lamp=_lamp(alike) if len(alike) > 1 else None,
    )


def _responses(bands: BandSet) -> Chart | None:
    assert bands.wavelength_nm is not None and bands.response is not None
    nms, rows = bands.wavelength_nm, zip(bands.names, bands.response, strict=True)
    curves = {name: (100 * np.divide(row, max(row))).tolist() for name, row in rows}
    labels = [(nm, f"{nm:g} nm") for nm in round_numbers(nms[0], nms[-1], 10)]
    return line_chart(nms, curves, labels, (0, 100))


def _light(calibration: Calibration) -> dict[str, Any]:
    gain = calibration.flat.gain
    area = Layout(calibration.description.patch.outline_px, gain.shape[1:]).area
    white = 1 / np.maximum(binned(within(gain[len(gain) // 2], area)), 1)
    least = min(float(white.min() / white.max()), 0.9)
    levels = np.interp(white / white.max(), (least, 1), (0, 255)).astype(np.uint8)
    picture = np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), np.uint8)
    return {"uri": picture_uri(picture), "least_pct": 100 * least}


def _lens(geometry: Geometry) -> dict[str, Any]:
    """Where the middle band sees each point of a grid, against where a perfect lens would."""
    (rows, columns), middle = geometry.shape, len(geometry.coefficients) // 2
    x_px, y_px = np.meshgrid(*map(np.linspace, (0, 0), (columns - 1, rows - 1), _ARROWS))
    centre = np.array(geometry.coefficients[middle])[:, 0, 0, None, None]
    ideal = centre + np.divide(geometry.table_mm(x_px, y_px), geometry.mm_per_px)
    moved = geometry.sensor_px(middle, x_px, y_px) - ideal
    most_px = float(np.hypot(*moved).max())
    zoom = max(1, round(columns / _ARROWS[0] / max(most_px, 1)))
    arrows = np.reshape([x_px, y_px, *(zoom * moved)], (4, -1)).T.round(1).tolist()
    return {"arrows": arrows, "most_px": most_px, "zoom": zoom}


def _lamp(history: list[Description]) -> Chart | None:
    rates = np.array([np.mean(each.patch.rate, axis=1) for each in history])
    shares = dict(zip(history[-1].setup.names, (100 * rates / rates[0]).T.tolist(), strict=True))
    times_s = [each.created.timestamp() for each in history]
    labelled_s = np.linspace(times_s[0], times_s[-1], 4)
    labels = [(at_s, f"{datetime.fromtimestamp(at_s):%Y-%m-%d %H:%M}") for at_s in labelled_s]
    return line_chart(times_s, shares, labels, (96, 104))
