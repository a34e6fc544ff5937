"""A set's classes: their names from classes.txt, their roles from classes.toml or options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Final

from pydantic import BeforeValidator, RootModel

from calibration.files.tables import read_text
from calibration.files.toml_file import read_toml
from calibration.stored import Stored
from drivers.errors import InputError
from models.card import Role, WoodClass
from models.findings import OFF_PIECE, UNKNOWN_NAME

CLEAR: Final = "clear"
MAX_CLASSES = OFF_PIECE - 1
SAVE_AS_TEXT = "Save it as text in UTF-8."


class _Entry(Stored):
    role: Annotated[Role, BeforeValidator(lambda role: str(role).casefold())] | None = None
    group: str | None = None


def tidied(name: str) -> str:
    """A pasted name may hold a doubled or no-break space, which nobody can see."""
    return " ".join(name.split())


def read_names(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(f"{path} is missing. It lists the classes, one a line.")
    names = [tidied(line) for line in read_text(path, SAVE_AS_TEXT).strip().splitlines()]
    folded = [name.casefold() for name in names]
    if not 0 < len(names) <= MAX_CLASSES:
        raise InputError(f"{path} lists {len(names)} classes; it must list 1 to {MAX_CLASSES}.")
    for line, name in enumerate(folded, 1):
        if not name:
            raise InputError(
                f"{path}: class {line} is an empty line, which leaves the numbers of the later "
                "classes in doubt. Remove the line, or name the class."
            )
        if not name.isprintable() or "\ufffd" in name:
            raise InputError(f"{path} is not plain UTF-8 text at line {line}. Save it as UTF-8.")
        if name == UNKNOWN_NAME:
            raise InputError(f"{path}: `{name}` is kept for untaught material. Rename the class.")
        if folded.count(name) > 1:
            raise InputError(f"{path} lists `{names[line - 1]}` twice.")
    return names


def assign_roles(
    names: Sequence[str], defaults: Sequence[Role], path: Path, roles: Mapping[str, Role]
) -> list[WoodClass]:
    """`roles` come before the classes.toml at `path`, and that before `defaults`."""
    tables = read_toml(path, RootModel[dict[str, _Entry]]).root if path.is_file() else {}
    entries = {name.casefold(): entry for name, entry in tables.items()}
    given = {name.casefold(): role for name, role in roles.items()}
    for source, named in ((str(path), entries), ("An option", given)):
        if strangers := sorted(set(named) - {name.casefold() for name in names}):
            raise InputError(
                f"{source} names `{strangers[0]}`, but the classes of {path.parent} are "
                f"{', '.join(names)}."
            )
    classes = []
    for name, default in zip(names, defaults, strict=True):
        entry = entries.get(name.casefold(), _Entry())
        role = given.get(name.casefold()) or entry.role or default
        classes.append(WoodClass(name=name, role=role, group=entry.group or name))
    return classes
