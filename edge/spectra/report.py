"""One set of results, shown in the terminal, as JSON and as an HTML page."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from calibration.files.atomic import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Listing:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Plot:
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Report:
    title: str
    summary: list[str]
    """The last line is the answer."""
    warnings: list[str]
    sections: dict[str, list[Listing | Plot]]
    values: dict[str, Any]
    files: dict[str, bytes] = field(default_factory=dict)
    """Written beside the page."""
    snippet: str = ""
    """Text to paste into a station file."""

    def as_json(self) -> str:
        values = {"format_version": FORMAT_VERSION, **self.values, "warnings": self.warnings}
        return json.dumps(values, default=_plain, allow_nan=False)

    def show(self) -> None:
        """Details first, so that the answer is what stays on the screen."""
        console = Console(markup=False, emoji=False, highlight=False, width=1000)
        for part in (part for parts in self.sections.values() for part in parts):
            if isinstance(part, Listing):
                table = Table(*part.header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
                for column in table.columns[1:]:
                    column.justify = "right"
                for row in part.rows:
                    table.add_row(*row)
                console.print(part.title, style="bold")
                console.print(table)
                console.print(f"{part.note}\n" if part.note else "", soft_wrap=True)
        lines = [self.snippet, *(f"Warning: {text}" for text in self.warnings), *self.summary]
        console.print("\n".join(filter(None, lines)), soft_wrap=True)

    def write(self, folder: Path, name: str) -> Path:
        from edge.reports.page import figure_uri, write_page

        for file, content in {f"{name}.json": self.as_json().encode(), **self.files}.items():
            write_atomically(folder / file, content)
        page = folder / f"{name}.html"
        write_page(page, "spectra.html", report=self, uri=lambda plot: figure_uri(plot.draw()))
        return page


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else asdict(value)
