"""The station file: who the station is, and how it sees a piece."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from calibration.files.toml_file import read_toml
from drivers.errors import InputError
from edge.config.calibration import CalibrationSections
from edge.config.devices import DeviceSections
from edge.config.evidence import EvidenceSections
from edge.config.plant import PlantSections
from edge.config.section import FilePath, Section


def checked_name(name: str) -> str:
    """Safe as one level of a topic and as a file name."""
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("Use up to 40 of A-Z, a-z, 0-9, `_` and `-`, with a letter or digit first")
    return name


Name = Annotated[str, AfterValidator(checked_name)]


class Identity(Section):
    id: Name
    state_dir: FilePath = Field(default=Path("state"), validate_default=True)
    recipes_dir: FilePath = Field(default=Path("recipes"), validate_default=True)
    recipe: Name = "default"
    """The recipe in force until a command changes it."""


class InspectionSettings(Section):
    feed: Literal["left", "right", "up", "down"] = "left"
    """The way a piece travels in the picture: `left` puts its leading edge at the left."""
    reference_edge: Literal["top", "bottom", "left", "right"] | None = None
    """Where y starts. By default the top, or the left when the feed is up or down."""
    grain: Literal["horizontal", "vertical"] | None = None
    """The grain's direction in the picture. By default as in the model's training images."""
    mm_per_px: float | None = Field(default=None, gt=0)
    """The scale of images that do not carry one."""
    slice_mm: float | None = Field(default=None, gt=0)
    """The spacing of CT slices, for scans that do not carry one."""
    max_invalid_pct: float = Field(default=2.0, ge=0, le=50)
    min_piece_pct: float = Field(default=5.0, gt=0, le=100)
    """A smaller share of the picture counts as an empty table."""
    overhang: Literal["none", "ends", "any"] = "none"
    """Where a piece under the camera may run out of the picture, and be judged on what shows."""
    threads: int = Field(default=2, ge=1, le=16)

    @property
    def edges(self) -> tuple[str, str]:
        """The sides of the picture at which x and y start."""
        leading = {"up": "top", "down": "bottom"}.get(self.feed, self.feed)
        return leading, self.reference_edge or ("left" if self.feed in ("up", "down") else "top")

    @model_validator(mode="after")
    def _edges_cross(self) -> Self:
        if set(self.edges) <= {"left", "right"} or set(self.edges) <= {"top", "bottom"}:
            raise ValueError(f"`reference_edge` must run along the feed, which is {self.feed}")
        return self


class StationConfig(DeviceSections, CalibrationSections, PlantSections, EvidenceSections):
    station: Identity
    inspection: InspectionSettings = InspectionSettings()


def load_config(path: Path) -> StationConfig:
    path = path / "station.toml" if path.is_dir() else path
    if not path.exists():
        raise InputError(f"There is no {path}. Give --config, or make one with `woodscan init`.")
    return read_toml(path, StationConfig)


def template(simulated: bool) -> str:
    return f"""
# A woodscan station. Keys that are commented out show their defaults. Paths start at this folder.

[station]
id = "{"sim" if simulated else "line1"}"  # topics are woodscan/<id>/..., so one id per station
# recipe = "default"
# state_dir = "state"
# recipes_dir = "recipes"

[inspection]
# feed = "left"  # the way a piece travels in the picture: left, right, up or down
# reference_edge = "top"  # where y starts
# max_invalid_pct = 2.0
# overhang = "none"  # "ends" for timber that is longer than the camera's field
# threads = 2
"""
