"""Line charts for the `plot` macro of charts.html. Inline SVG costs no plotting library."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

_COLOURS = ("#1f62b4", "#d9730d", "#2c8c3c", "#c4302b", "#7d54b0", "#7a5240", "#d05aa8", "#555")
_WIDTH, _HEIGHT = 860, 130

Chart = dict[str, Any]


def line_chart(
    xs: Sequence[float],
    series: Mapping[str, Sequence[float | None]],
    x_labels: Iterable[tuple[float, str]],
    at_least: tuple[float, float],
) -> Chart | None:
    """A line over `xs` for each series, on an axis that spans `at_least`. None without values."""
    values = [value for line in series.values() for value in line if value is not None]
    if not values:
        return None
    ticks = round_numbers(min(*values, at_least[0]), max(*values, at_least[1]))

    def across(x: float) -> float:
        return round(_WIDTH * (x - xs[0]) / (xs[-1] - xs[0] or 1), 1)

    def down(value: float) -> float:
        return round(_HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    def points(line: Sequence[float | None]) -> list[tuple[float, float]]:
        return [(across(x), down(y)) for x, y in zip(xs, line, strict=True) if y is not None]

    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "x_ticks": [(label, across(x)) for x, label in x_labels if xs[0] <= x <= xs[-1]],
        "y_ticks": [(f"{tick:g}", down(tick)) for tick in ticks],
        "lines": [
            {"name": name, "colour": colour, "points": points(line)}
            for (name, line), colour in zip(series.items(), cycle(_COLOURS))
        ],
    }


def round_numbers(low: float, high: float, steps: int = 5) -> list[float]:
    """Evenly spaced, from `low` or below to `high` or above.

    >>> round_numbers(3, 97)
    [0, 20, 40, 60, 80, 100]
    """
    least = (high - low) / steps
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
