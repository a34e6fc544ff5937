"""The figures of both reports."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from drivers.optics import WAVELENGTH_NM
from models.components import Floats
from models.spectra.camera import Band
from models.spectra.characterisation import Characterisation
from models.spectra.filter_choice import Outcome
from models.spectra.spots import Spots
from models.spectra.structure import SCREE_POINTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STYLES = ("-", "--", ":", "-.")
_NM = "Wavelength (nm)"


def _panels(
    titles: Sequence[str], x_label: str, *, shared: bool = False
) -> tuple["Figure", list["Axes"]]:
    from edge.reports.page import new_figure

    columns = min(len(titles), 4)
    rows = -(-len(titles) // columns)
    figure = new_figure(9 if columns > 1 else 7, rows * (2.1 if columns > 2 else 3.2) + 0.3)
    axes: list[Axes] = []
    for at, title in enumerate(titles):
        axes.append(
            figure.add_subplot(rows, columns, at + 1, sharey=axes[0] if shared and at else None)
        )
        axes[-1].set_title(title[:40], fontsize=10)
        axes[-1].tick_params(labelsize=8)
    figure.supxlabel(x_label, fontsize=10)
    return figure, axes


def _lines(axes: "Axes", x: Floats, curves: Mapping[str, Floats], legend: bool = True) -> None:
    lines = [axes.plot(x, y, _STYLES[at // 10 % 4])[0] for at, y in enumerate(curves.values())]
    if legend:
        axes.legend(lines, [name[:30] for name in curves], fontsize=7, ncols=1 + len(lines) // 12)


def typical_curves(spots: Spots) -> "Figure":
    figure, panels = _panels(spots.classes, _NM, shared=True)
    rng = np.random.default_rng(0)
    for index, axes in enumerate(panels):
        axes.plot(spots.wavelength_nm, rng.choice(spots.percent[spots.labels == index], 3, False).T)
    return figure


def means_and_deviations(found: Characterisation) -> "Figure":
    figure, (left, right) = _panels(["Mean (%)", "Standard deviation (%)"], _NM)
    _lines(left, found.wavelength_nm, {each.name: each.mean_pct for each in found.classes})
    deviations = {each.name: each.deviation_pct for each in found.classes}
    _lines(right, found.wavelength_nm, deviations, legend=False)
    return figure


def probability_plot(found: Characterisation) -> "Figure":
    figure, (axes,) = _panels(["Trace of the sums of products"], "Gamma quantile")
    x, y = np.array([(each.gamma_quantile, each.trace) for each in found.classes]).T
    axes.plot(np.sort(x), np.sort(x) * (x @ y) / (x @ x), color="0.7")
    axes.scatter(x, y)
    for each, across, up in zip(found.classes, x, y, strict=True):
        side = "right" if across > (x.min() + x.max()) / 2 else "left"
        axes.text(across, up, f"  {each.name[:30]}  ", size=8, ha=side, va="center")
    axes.margins(0.12)
    return figure


def scree(found: Characterisation) -> "Figure":
    figure, panels = _panels(["Share of variance (%)", "The same, on a log scale"], "Component")
    spectra = [(each.name, each.eigenvalues) for each in found.classes]
    shares = {name: 100 * values[:SCREE_POINTS] / values.sum() for name, values in spectra}
    pooled = 100 * found.eigenvalues[:SCREE_POINTS] / found.eigenvalues.sum()
    for axes in panels:
        _lines(axes, np.arange(1.0, len(pooled) + 1), shares, legend=axes is panels[0])
        axes.plot(np.arange(1, len(pooled) + 1), pooled, "ko", markersize=4)
    panels[1].set(yscale="log", ylim=(max(pooled.min() / 10, 1e-6), 120))
    panels[1].yaxis.set_major_formatter("{x:g}")
    panels[1].minorticks_off()
    return figure


def class_loadings(found: Characterisation, first: int) -> "Figure":
    figure, panels = _panels([each.name for each in found.classes], _NM, shared=True)
    for each, axes in zip(found.classes, panels, strict=True):
        for at in range(first, min(first + 3, len(each.loadings), len(found.loadings))):
            # An eigenvector's sign is arbitrary, so each is turned to face the pooled one.
            sign = np.copysign(1, each.loadings[at] @ found.loadings[at])
            axes.plot(found.wavelength_nm, sign * each.loadings[at], _STYLES[at - first])
    return figure


def pooled_loadings(found: Characterisation) -> "Figure":
    figure, panels = _panels(["Loadings 1 to 3", "Loadings 4 to 6"], _NM, shared=True)
    for first, axes in zip((0, 3), panels, strict=True):
        shown = enumerate(found.loadings[first : first + 3], first + 1)
        _lines(axes, found.wavelength_nm, {f"PC{number}": loading for number, loading in shown})
    return figure


def reconstruction(found: Characterisation) -> "Figure":
    example = found.reconstruction
    figure, (left, right) = _panels([f"{example.label} (%)", "Rebuilt less measured (%)"], _NM)
    curves = {f"from {count}": curve for count, curve in example.rebuilt_pct.items()}
    _lines(left, found.wavelength_nm, curves)
    left.plot(found.wavelength_nm, example.measured_pct, "k.", markersize=4)
    errors = {name: curve - example.measured_pct for name, curve in curves.items()}
    _lines(right, found.wavelength_nm, errors, legend=False)
    return figure


def error_and_time(outcomes: Mapping[int, Outcome], cycle_s: Mapping[int, float]) -> "Figure":
    figure, (left, right) = _panels(["Held-out error (%)", "Cycle time (s)"], "Number of bands")
    counts = np.array(list(outcomes), dtype=np.float64)
    errors = {
        "chosen": np.array([each.error_pct for each in outcomes.values()]),
        "evenly spaced": np.array([each.evenly_spaced_error_pct for each in outcomes.values()]),
    }
    _lines(left, counts, errors)
    left.fill_between(
        counts, *np.array([each.interval_pct for each in outcomes.values()]).T, alpha=0.15
    )
    right.plot(counts, list(cycle_s.values()), "o-")
    for axes in (left, right):
        axes.set(xticks=counts, ylim=(0, None))
    return figure


def chosen_bands(bands: Sequence[Band], light: Floats) -> "Figure":
    figure, (axes,) = _panels(["Response, as a share of each band's peak"], _NM)
    responses = {band.name: band.curve * light for band in bands}
    _lines(axes, WAVELENGTH_NM, {name: each / each.max() for name, each in responses.items()})
    return figure


def custom_filters(grid_nm: Floats, loadings: Mapping[str, Floats], filters: Floats) -> "Figure":
    figure, (left, right) = _panels(["Chosen loadings", "Filters that span them"], _NM)
    _lines(left, grid_nm, loadings)
    _lines(right, grid_nm, {f"filter-{number}": each for number, each in enumerate(filters, 1)})
    return figure
