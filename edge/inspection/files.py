"""Inspecting a list of files at the terminal."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from calibration.crew import in_turn
from calibration.files.images import IMAGE_SUFFIXES
from drivers.errors import InputError
from edge.cli.terminal import say
from edge.config.station import InspectionSettings, load_config
from edge.grading import load_rules
from edge.in_force import recipe_in_force
from edge.inspection.inspection import Inspection
from edge.inspection.outcome import Defect, Result
from edge.inspection.overlay import overlay, write_picture
from edge.inspection.pipeline import Inspector
from edge.recipes import load_recipe
from models.model import load_model


def open_inspector(
    model_path: Path | None,
    rules_name: str | None,
    station: Path | None,
    overrides: Mapping[str, object],
) -> Inspector:
    """The station's recipe unless a model is given; else the bundled model and `simple` rules."""
    config = load_config(station) if station else None
    settings = config.inspection if config else InspectionSettings()
    settings = settings.model_copy(update={k: v for k, v in overrides.items() if v is not None})
    if config and not model_path:
        recipe = load_recipe(config.station.recipes_dir, recipe_in_force(config))
        model, rules = recipe.model, recipe.rules
    else:
        from models.bundled import SOFTWOOD

        model, rules = load_model(model_path or SOFTWOOD), load_rules("simple")
    if rules_name:
        rules = load_rules(rules_name)
        for note in rules.check_classes(model.card.classes):
            say(note)
    return Inspector(model, rules, settings)


def inspect_files(
    inspector: Inspector, paths: Sequence[Path], as_json: bool, out: Path | None
) -> bool:
    """Prints one result per image, and tells whether all were inspected."""
    images = list_images(paths, IMAGE_SUFFIXES)
    if out:
        check_distinct_names(images)
        if out.is_file():
            raise InputError(f"{out} is a file, and --out needs a folder.")
        out.mkdir(parents=True, exist_ok=True)

    def inspect(inspector: Inspector, path: Path) -> Inspection:
        inspection = inspector.inspect_file(path)
        if out:
            write_pictures(inspection, out, path.stem)
        return inspection

    all_inspected = True
    inspections = in_turn(inspect, inspector.divided(len(images)), images)
    for path, inspection in zip(images, inspections, strict=True):
        print_result(inspection, path, as_json, in_words)
        all_inspected &= inspection.grading.result != Result.NOT_INSPECTED
    return all_inspected


def print_result(
    inspection: Inspection, path: Path, as_json: bool, words: Callable[[Inspection], str]
) -> None:
    """JSON is seldom read by a person, so beside it a refusal is also said on standard error."""
    print(json.dumps(inspection.record()) if as_json else words(inspection), flush=True)
    if as_json and inspection.grading.result == Result.NOT_INSPECTED:
        say(f"{path}: {inspection.grading.explanation}")


def list_images(paths: Sequence[Path], suffixes: Collection[str]) -> list[Path]:
    images = []
    for given in paths:
        path = given / "images" if (given / "classes.txt").is_file() else given  # a labelled set
        inside = sorted(path.iterdir()) if path.is_dir() else None
        found = [p for p in inside or () if p.suffix.lower() in suffixes and p.name[0] != "."]
        if inside is not None and not found:
            raise InputError(f"{path} holds no images ({', '.join(suffixes)}).")
        images += found or [path]
    return images


def check_distinct_names(images: Sequence[Path]) -> None:
    names = Counter(path.stem for path in set(images))
    if names and (most := names.most_common(1)[0])[1] > 1:
        raise InputError(
            f"{most[1]} images are named `{most[0]}`, and their results would overwrite each "
            "other. Inspect them into different --out folders."
        )


def write_pictures(inspection: Inspection, folder: Path, name: str) -> None:
    if inspection.findings:
        write_picture(folder / f"{name}.labels.png", inspection.findings.labels)
    if (picture := overlay(inspection)) is not None:
        write_picture(folder / f"{name}.overlay.jpg", picture)


def in_words(inspection: Inspection) -> str:
    defects = (_defect_in_words(*each) for each in enumerate(inspection.defects, start=1))
    return "\n".join([first_line(inspection), *defects])


def first_line(inspection: Inspection) -> str:
    grading, shot = inspection.grading, inspection.shot
    simulated = " (simulated)" if shot and shot.cube.simulated else ""
    refused = "Not inspected. " if grading.result == Result.NOT_INSPECTED else ""
    return f"{inspection.source}{simulated}: {refused}{grading.explanation}"


def _defect_in_words(number: int, defect: Defect) -> str:
    x0, y0, x1, y1 = defect.box_px
    where = f"{x1 - x0} × {y1 - y0} px at ({(x0 + x1) // 2}, {(y0 + y1) // 2})"
    if size := defect.size:
        where = f"{size.along_grain_mm} × {size.across_grain_mm} mm at ({size.x_mm}, {size.y_mm})"
    return f"{number:>3} {defect.label:<16} {where}, confidence {defect.confidence:.2f}"
