"""The report on one log: its measures, a map of its knots, and labelled slices."""

from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.ct.measure import Ruler
from edge.inspection.inspection import Inspection
from edge.inspection.overlay import Colour, Picture, colours
from edge.reports.page import figure_uri, new_figure, picture_uri, write_page
from models.card import WoodClass
from models.ct.classifier import LabelledSlice
from models.ct.features import grey_picture
from models.findings import UNKNOWN, UNKNOWN_NAME

_TISSUE_COLOURS: tuple[Colour, ...] = (  # BGR
    (0, 160, 240), (120, 190, 70), (220, 130, 40), (200, 200, 0), (150, 150, 255),
)  # fmt: skip
_TINT = 0.35
_NUMBERED_KNOTS = 40


def slice_picture(labelled: LabelledSlice, classes: list[WoodClass]) -> Picture:
    """The slice tinted by class, with a cross on the pith and a key."""
    palette = _palette(classes)
    grey = cv2.convertScaleAbs(grey_picture(labelled.section.density), alpha=255)
    picture: Any = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    present = [label for label in palette if (labelled.labels == label).any()]
    for line, label in enumerate(present, start=1):
        name, colour = palette[label]
        own = labelled.labels == label
        picture[own] = (1 - _TINT) * picture[own] + _TINT * np.array(colour)
        cv2.putText(
            picture, name, (6, 16 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA
        )
    pith = [round(value) for value in labelled.section.pith_px]
    return np.asarray(cv2.drawMarker(picture, pith, (255, 255, 255), cv2.MARKER_CROSS, 11))


def write_log_report(path: Path, inspection: Inspection, ruler: Ruler) -> None:
    slices = [
        (index, ruler.height(index), picture_uri(slice_picture(labelled, inspection.classes)))
        for index, labelled in ruler.log.examples.items()
    ]
    write_page(
        path,
        "ct_log.html",
        record=inspection.record(),
        slices=slices,
        knot_map=_knot_map(ruler, inspection.classes),
        profile=_profile(ruler),
    )


def _palette(classes: list[WoodClass]) -> dict[int, tuple[str, Colour]]:
    tissues = [each.name for each in classes if each.role == "clear"]
    by_name = colours(classes) | dict(zip(tissues, cycle(_TISSUE_COLOURS)))
    names = dict(enumerate(each.name for each in classes)) | {UNKNOWN: UNKNOWN_NAME}
    return {label: (name, by_name[name]) for label, name in names.items() if name in by_name}


def _height_axis(ruler: Ruler, indices: list[float]) -> tuple[list[float | None], str]:
    if ruler.along(1) is None:
        return list(indices), "slice"
    return [ruler.height(index) for index in indices], "height (mm)"


def _knot_map(ruler: Ruler, classes: list[WoodClass]) -> str:
    """The log's surface unrolled, with a disc for each knot."""
    knots, profiles, palette = ruler.log.knots, ruler.log.profiles, _palette(classes)
    figure = new_figure(9, 3.2)
    axes = figure.subplots()
    heights, title = _height_axis(ruler, [knot.height for knot in knots])
    ends, _ = _height_axis(ruler, [profiles[0].index, profiles[-1].index + 1])
    axes.scatter(
        np.array(heights),
        [knot.azimuth_deg for knot in knots],
        [max(60 * knot.diameter_px / knot.log_radius_px, 3) ** 2 for knot in knots],
        [np.divide(palette[knot.label][1][::-1], 255) for knot in knots],
        alpha=0.65,
        clip_on=False,
    )
    for at in np.argsort([-knot.diameter_px for knot in knots])[:_NUMBERED_KNOTS]:
        axes.text(heights[at] or 0, knots[at].azimuth_deg, f" {at + 1}", size=8, va="center")
    axes.set(xlim=ends, ylim=(360, 0), yticks=range(0, 361, 90), xlabel=title, ylabel="azimuth (°)")
    return figure_uri(figure)


def _profile(ruler: Ruler) -> str:
    profiles = ruler.log.profiles
    scale, unit = (ruler.mm_per_px, "mm") if ruler.mm_per_px else (1, "px")
    pith = np.array([profile.pith_px for profile in profiles])
    diameter, bark, share = np.array(
        [(p.diameter_px, p.bark_px, p.heartwood_share) for p in profiles], float
    ).T
    curves = {
        f"pith's drift ({unit})": (pith - np.median(pith, axis=0)) * scale,
        f"diameter ({unit})": diameter * scale,
        "heartwood (%)": share * 100,
        f"bark ({unit})": bark * scale,
    }
    heights, title = _height_axis(ruler, [profile.index for profile in profiles])
    figure = new_figure(9, 6)
    panels = figure.subplots(len(curves), sharex=True)
    for axes, (name, values) in zip(panels, curves.items(), strict=True):
        axes.plot(heights, values, linewidth=1)
        axes.set_ylabel(name)
        if axes is not panels[0]:
            axes.set_ylim(0, 1.2 * np.nan_to_num(values).max() + 1)
    panels[0].legend(["x", "y"], ncols=2)
    panels[-1].set_xlabel(title)
    return figure_uri(figure)
