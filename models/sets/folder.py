"""Reading a set's folder, and naming everything wrong with it before any work starts."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath

from calibration.bands import BandSet
from calibration.cube import Cube
from calibration.files.envi import envi_pair
from calibration.files.images import IMAGE_SUFFIXES, read_image
from calibration.files.tables import read_table
from drivers.errors import InputError
from models.card import Role, WoodClass
from models.sets.classes import CLEAR, assign_roles, read_names, tidied
from models.sets.drawings import Shape, paint_boxes, read_boxes, read_labelme, read_mask
from models.sets.labelled import LabelledSet, Mark, Mask, Sample

PROBLEMS_SHOWN = 20
_DRAWINGS = (
    ("masks", ".png"), ("labels", ".txt"), ("labels", ".json"),
    # LabelMe saves beside the picture that it was shown.
    ("images", ".json"), ("previews", ".json"),
)  # fmt: skip


def read_set(
    folder: Path,
    *,
    roles: Mapping[str, Role] | None = None,
    default_role: Callable[[str], Role] | None = None,
    read: Callable[[Path], Cube] = read_image,
    suffixes: Collection[str] = IMAGE_SUFFIXES,
    check_count: Callable[[int], None] = lambda _: None,
) -> LabelledSet:
    """Check every file of a set. The pixels are not kept, but read again when asked for.

    A class's role comes from `roles`, else classes.toml, else `default_role`. Failing those, mask
    value 0 and a class named "clear" are clear, and the rest are defects. Boxes and polygons
    need a class for the wood around them, so "clear" is added last if no class is clear.
    """
    if not (folder / "images").is_dir():
        raise InputError(
            f"{folder} is not a labelled set: expected a folder that holds images/, classes.txt, "
            "and masks/ or labels/."
        )
    names = read_names(folder / "classes.txt")
    images = _by_name(_files(folder / "images", suffixes))
    if not images:
        raise InputError(f"{folder / 'images'} holds no images ({', '.join(sorted(suffixes))}).")
    check_count(len(images))  # before any is read
    drawings = _by_name(
        [path for place, suffix in _DRAWINGS for path in _files(folder / place, [suffix])]
    )
    drawings.pop("classes", None)  # LabelImg leaves a copy of classes.txt among the labels.
    kinds = {path.suffix.lower() for paths in drawings.values() for path in paths}
    defaults: list[Role] = [CLEAR if name.casefold() == CLEAR else "defect" for name in names]
    if default_role:
        defaults = [default_role(name) for name in names]
    elif ".png" in kinds and CLEAR not in defaults:
        defaults[0] = CLEAR
    classes = assign_roles(names, defaults, folder / "classes.toml", roles or {})
    if kinds - {".png"} and all(known.role != CLEAR for known in classes):
        classes.append(WoodClass(name=CLEAR, role=CLEAR, group=CLEAR))
    groups = _read_groups(folder / "groups.csv", images)

    samples: list[Sample] = []
    bands: BandSet | None = None
    problems = [f"{drawings[name][0]} has no image." for name in drawings if name not in images]
    for name, paths in images.items():
        try:
            image, drawing = _pair(paths, drawings.get(name, []))
            cube = read(image)
            bands = bands or cube.bands
            if cube.bands.names != bands.names:
                raise InputError(
                    f"{image} has the bands {', '.join(cube.bands.names)}, but the images "
                    f"before it have {', '.join(bands.names)}."
                )
            if name not in groups:
                raise InputError(f"{image} is not in groups.csv.")
            truth = _truth(drawing, cube.shape, classes, len(names))
            samples.append(
                Sample(image.stem, groups[name], partial(read, image), *truth, _digest(image))
            )
        except InputError as error:
            problems.append(str(error))
    if problems or bands is None:
        raise InputError(_summary(folder, problems))
    return LabelledSet(classes, samples, bands)


def _files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return sorted(
        path
        for path in folder.glob("*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    )


def _by_name(paths: list[Path]) -> dict[str, list[Path]]:
    named: dict[str, list[Path]] = {}
    for path in paths:
        named.setdefault(path.stem.casefold(), []).append(path)
    return named


def _pair(images: list[Path], drawings: list[Path]) -> tuple[Path, Path]:
    for paths in (images, drawings):
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} have the same name; keep one.")
    if not drawings:
        name = images[0].stem
        raise InputError(
            f"{images[0]} has no labels: expected masks/{name}.png, labels/{name}.txt (empty for "
            f"clear wood) or labels/{name}.json."
        )
    return images[0], drawings[0]


def _digest(image: Path) -> str:
    """Ten digits confuse no two of many thousand images, and keep a card small."""
    with (envi_pair(image)[1] if image.suffix.lower() == ".hdr" else image).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:10]


def _truth(
    path: Path, shape: Shape, classes: list[WoodClass], listed: int
) -> tuple[Callable[[], Mask], tuple[Mark, ...] | None]:
    names = [known.name for known in classes]
    clear = next((number for number, known in enumerate(classes) if known.role == CLEAR), 0)
    if path.suffix.lower() == ".txt":
        marks = read_boxes(path, shape, names[:listed])
        return partial(paint_boxes, marks, shape, names, clear), marks
    if path.suffix.lower() == ".png":
        mask = partial(read_mask, path, shape, listed)
    else:
        mask = partial(read_labelme, path, shape, names, clear)
    mask()
    return mask, None


def _read_groups(path: Path, images: Collection[str]) -> dict[str, str]:
    if not path.is_file():
        return {name: name for name in images}
    table = read_table(path, ("image", "group"))
    groups: dict[str, str] = {}
    named = (tidied(group).casefold() for group in table.texts("group"))
    for row, image, group in zip(table.rows, table.texts("image"), named, strict=True):
        name = image.casefold()
        name = name if name in images else PureWindowsPath(name).stem  # It takes either slash.
        if not group or groups.setdefault(name, group) != group:
            raise InputError(f"{path}, line {row.line}: `{image}` has no group, or two.")
    return groups


def _summary(folder: Path, problems: list[str]) -> str:
    if len(problems) == 1:
        return problems[0]
    lines = [f"{folder} has {len(problems)} problems:", *problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        lines.append(f"… and {len(problems) - PROBLEMS_SHOWN} more.")
    return "\n  ".join(lines)
