"""`woodscan inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import GrainChoice, JsonOption

app = typer.Typer()


@app.command()
def inspect(
    files: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    model: Annotated[
        Path | None,
        typer.Option(help="Replaces the station's recipe. Default: that, or the softwood model."),
    ] = None,
    rules: Annotated[
        str | None,
        typer.Option(help="A file, `ps1` or `simple`. Default: the recipe's, else `simple`."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="Take the recipe and [inspection] from this station file.")
    ] = None,
    mm_per_px: Annotated[
        float | None, typer.Option(min=1e-4, max=1e3, help="The scale, where images have none.")
    ] = None,
    grain: Annotated[
        GrainChoice | None, typer.Option(help="The grain in the images. Default: as trained.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=16, help="Default: 2.")] = None,
    as_json: JsonOption = False,
    out: Annotated[Path | None, typer.Option(help="A folder for labels and overlays.")] = None,
) -> None:
    """Find and grade the defects in image files. Exits with 1 if any was not inspected."""
    from edge.heap import keep_freed_memory
    from edge.inspection.files import inspect_files, open_inspector

    keep_freed_memory()
    settings = {"mm_per_px": mm_per_px, "grain": grain and grain.value, "threads": threads}
    inspector = open_inspector(model, rules, config, settings)
    if not inspect_files(inspector, files, as_json, out):
        raise typer.Exit(1)
