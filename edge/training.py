"""Picks the trainer for what the user brought: labelled images or a table of spectra."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from calibration.files.atomic import replacing
from drivers.errors import InputError
from edge.config.station import load_config
from edge.devices import nominal_bands
from models.card import Grain, Role
from models.discriminant.from_images import train_on_images
from models.discriminant.training import DEFAULT_COMPONENTS
from models.model import Model
from models.sets import merge_sets, read_set

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Lesson:
    """The options of `woodscan train`."""

    method: str | None = None
    clear: Sequence[str] = ()
    background: Sequence[str] = ()
    grain: Grain | None = None
    components: int = DEFAULT_COMPONENTS
    effort: float = 1.0
    group: str | None = None
    station: Path | None = None
    seed: int = 0
    credit: str = ""


def train_to_file(sources: Sequence[Path], out: Path, lesson: Lesson, progress: Progress) -> Model:
    if out.is_dir() or out.suffix.lower() != ".tflite":
        raise InputError(f"--out is {out}. Give it a file name that ends in .tflite.")
    with replacing(out) as file:  # opened first, to fail before the work rather than after it
        content = train(sources, lesson, progress)
        file.write(content)
    return Model.from_bytes(content)


def train(sources: Sequence[Path], lesson: Lesson, progress: Progress) -> bytes:
    if not any(source.is_file() for source in sources):
        return _from_images(sources, lesson, progress)
    if len(sources) > 1:
        raise InputError(
            "Train on folders of labelled images, or on one spectra table. "
            "`woodscan spectra convert` joins several tables into one."
        )
    return _from_spectra(sources[0], lesson, progress)


def describe(model: Model, path: Path) -> str:
    card = model.card
    lines = [f"Wrote {path}: {card.method}, {len(model.content) / 1000:.0f} kB, {model.digest}"]
    for role in ("clear", "background", "defect"):
        if names := [each.name for each in card.classes if each.role == role]:
            lines.append(f"  {role}: {', '.join(names)}")
    lines.append("On held-out groups:")
    for key, value in card.validation.items():
        name = key.replace("_pct", ", %").replace("_f1", " F1").replace("_", " ")
        if isinstance(value, dict):
            value = ", ".join(f"{each} {score}" for each, score in value.items())
        lines.append(f"  {name}: {value}")
    lines.append("Try it with `woodscan evaluate`; put it on a line with `woodscan recipe add`.")
    return "\n".join(lines)


def _from_images(folders: Sequence[Path], lesson: Lesson, progress: Progress) -> bytes:
    from models.context.training import check_count, train_context
    from models.sets.grain import measure_grain

    roles: dict[str, Role] = dict.fromkeys(lesson.clear, "clear")
    roles.update(dict.fromkeys(lesson.background, "background"))
    progress("Checking the images and their labels")
    if lesson.method in (None, "network"):
        return train_context(
            [read_set(folder, roles=roles, check_count=check_count) for folder in folders],
            grain=lesson.grain,
            seed=lesson.seed,
            progress=progress,
            effort=lesson.effort,
            credit=lesson.credit,
        )
    labelled = merge_sets([read_set(folder, roles=roles) for folder in folders])
    return train_on_images(
        labelled,
        str(lesson.method),
        grain=lesson.grain or measure_grain(labelled),
        components=lesson.components,
        seed=lesson.seed,
        progress=progress,
    )


def _from_spectra(table: Path, lesson: Lesson, progress: Progress) -> bytes:
    from models.spectra.training import train_from_spectra

    if lesson.method == "network":
        raise InputError("The network learns from images. For spectra use --method qda or lda.")
    return train_from_spectra(
        table,
        clear=list(lesson.clear),
        background=list(lesson.background),
        group=lesson.group,
        method=lesson.method,
        components=lesson.components,
        bands=nominal_bands(load_config(lesson.station)) if lesson.station else None,
        progress=progress,
    )
