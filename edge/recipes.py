"""A recipe is a folder that holds a model and the rules that grade its defects."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from calibration.files.atomic import write_atomically
from drivers.errors import InputError
from edge.config.station import InspectionSettings, checked_name
from edge.grading import Rules, load_rules
from edge.inspection.pipeline import Inspector
from models.model import Model, load_model

if TYPE_CHECKING:
    from edge.ct.scans import ScanInspector

MODEL_FILE = "model.tflite"
RULES_FILE = "rules.toml"


@dataclass(frozen=True)
class Recipe:
    name: str
    model: Model
    rules: Rules

    @property
    def is_ct(self) -> bool:
        return self.model.card.family == "ct"

    def inspector(self, settings: InspectionSettings) -> "Inspector | ScanInspector":
        if not self.is_ct:
            return Inspector(self.model, self.rules, settings)
        from edge.ct.scans import ScanInspector

        return ScanInspector(self.model, self.rules, settings)


def save_recipe(
    recipes_dir: Path, name: str, model_bytes: bytes, rules: Path | str = "simple"
) -> Recipe:
    """Write a recipe with its own copy of the rules. A bad one leaves the folder as it was."""
    folder = recipe_folder(recipes_dir, name)
    recipe = _checked(name, Model.from_bytes(model_bytes), load_rules(rules))
    write_atomically(folder / RULES_FILE, recipe.rules.content)
    write_atomically(folder / MODEL_FILE, model_bytes)
    return recipe


def load_recipe(recipes_dir: Path, name: str) -> Recipe:
    folder = recipe_folder(recipes_dir, name)
    try:
        if not (folder / MODEL_FILE).is_file():
            names = ", ".join(recipe_names(recipes_dir)) or "none"
            raise InputError(
                f"There is no recipe `{name}` in {recipes_dir} (it has: {names}). "
                "Make one with `woodscan recipe add`."
            )
        return _checked(name, load_model(folder / MODEL_FILE), load_rules(folder / RULES_FILE))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from error


def recipe_names(recipes_dir: Path) -> list[str]:
    return sorted(path.parent.name for path in recipes_dir.glob(f"*/{MODEL_FILE}"))


def _checked(name: str, model: Model, rules: Rules) -> Recipe:
    rules.check_classes(model.card.classes)
    return Recipe(name, model, rules)


def recipe_folder(recipes_dir: Path, name: str) -> Path:
    try:
        return recipes_dir / checked_name(name)
    except ValueError as error:
        raise InputError(f"{name!r:.60} cannot name a recipe. {error}.") from None
