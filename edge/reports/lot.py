"""The page on a shift or a lot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edge.audit.history import Filter
from edge.audit.periods import local_time
from edge.audit.words import printable
from edge.config.station import StationConfig
from edge.reports.charts import line_chart
from edge.reports.page import write_page

_MOST_MAPS = 12


def write_lot_report(
    path: Path, config: StationConfig, where: Filter, summary: dict[str, Any]
) -> None:
    trend = summary["trend"]
    bands = dict.fromkeys(band for point in trend for band in point["drift"])
    drift = {
        band: [100 * p["drift"][band] if band in p["drift"] else None for p in trend]
        for band in bands
    }
    latency = {key: [point[f"{key}_ms"] for point in trend] for key in ("mean", "slowest")}
    places, last = range(len(trend)), len(trend) - 1
    times = [(at, local_time(trend[at]["time"])) for at in {last * n // 3 for n in range(4)}]
    write_page(
        path,
        "lot.html",
        station=config.station.id,
        scope=printable(where),
        summary=summary,
        reasons=[row | {"latest": printable(row["latest"])} for row in summary["not_inspected"]],
        local_time=local_time,
        maps=_maps(summary["defects"]),
        edges=config.inspection.edges,
        passing=line_chart(
            places, {"passed": [point["pass_pct"] for point in trend]}, times, (0, 100)
        ),
        drift=line_chart(places, drift, times, (98, 102)),
        latency=line_chart(places, latency, times, (0, 1)),
    )


def _maps(defects: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    maps = [(defect["label"], defect["map"]) for defect in defects]
    if len(maps) > 1:
        rows = zip(*(cells for _, cells in maps), strict=True)
        maps.insert(0, ("all", [list(map(sum, zip(*row, strict=True))) for row in rows]))
    return [
        {"label": label, "cells": cells, "most": max(map(max, cells))}
        for label, cells in maps[:_MOST_MAPS]
    ]
