"""Reading a TOML file strictly, with errors that name the key."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from drivers.errors import InputError

Schema = TypeVar("Schema", bound=BaseModel)

_HINTS = (
    ("\x00", "Save it as UTF-8."),
    ("[“”„‘’]", 'Use straight quotes: "like this".'),
    (r"=\s*-?\d+,\d", "Write decimals with a point: 5.5."),
    (r'".*\\', "Write paths with forward slashes."),
)
_USUAL_HINT = 'A line is `key = 12.5`, `key = "text"` or `[section]`, and a key stands once.'


def read_toml(path: Path, schema: type[Schema], content: bytes | None = None) -> Schema:
    """`content` is the file's, for a caller that has read it already."""
    try:
        content = path.read_bytes() if content is None else content
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    text = content.decode("utf-8-sig", errors="replace")
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_hint(text, error)}") from error
    try:
        return schema.model_validate(table, context={"folder": path.absolute().parent})
    except ValidationError as error:
        problems = "; ".join(_in_words(problem, schema) for problem in error.errors())
        raise InputError(f"{path}: {problems}.") from error


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line itself is never shown, as it may hold a password."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    return next((hint for pattern, hint in _HINTS if re.search(pattern, line)), _USUAL_HINT)


def _in_words(problem: Mapping[str, Any], schema: type[BaseModel]) -> str:
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    key = "".join(steps).lstrip(".")
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(problem["loc"][-1]), _keys(schema), n=1)
        return f"unknown key `{key}`" + (f" (did you mean `{near[0]}`?)" if near else "")
    if problem["type"] == "missing":
        return f"`{key}` is missing"
    message: str = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"`{key}`: {message}" if key else message


def _keys(schema: type[BaseModel]) -> list[str]:
    described = schema.model_json_schema()
    tables = [described, *described.get("$defs", {}).values()]
    return [key for table in tables for key in table.get("properties", {})]
