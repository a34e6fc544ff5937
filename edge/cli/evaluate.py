"""`woodscan evaluate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import GrainChoice, JsonOption

app = typer.Typer()


@app.command()
def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="SET", help="A labelled set.")],
    model: Annotated[Path | None, typer.Option(help="Default: the bundled softwood model.")] = None,
    grain: Annotated[
        GrainChoice | None, typer.Option(help="The grain in the images. Default: as for inspect.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The HTML report: a .html file, or a folder for it.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled images that it was not taught on."""
    from edge.cli.terminal import say, timed_progress
    from edge.reports.evaluation import as_text, write_report
    from models.bundled import SOFTWOOD
    from models.evaluation.assessment import assess
    from models.model import load_model
    from models.sets import read_set

    model, progress = model or SOFTWOOD, timed_progress()
    loaded = load_model(model)
    progress("Checking the images and their labels")
    assessment = assess(loaded, read_set(folder), grain.value if grain else None, progress)
    print(json.dumps(assessment.summary()) if as_json else as_text(assessment))
    if out:
        report = out if out.suffix.lower() in (".html", ".htm") else out / "evaluation.html"
        write_report(report, assessment, folder.resolve().name, model.name)
    say(f"Wrote {report}" if out else "Add --out report.html to see the mistakes.")
