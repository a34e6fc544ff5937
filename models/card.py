"""What a model file says about itself. It is kept as JSON in the file's TFLite metadata."""

from typing import Literal

from pydantic import Field, JsonValue

from calibration.bands import BandSet
from calibration.stored import Stored

FORMAT_VERSION = 1

Role = Literal["clear", "background", "defect"]
Grain = Literal["horizontal", "vertical"]
"""The direction of the grain in the picture."""


class WoodClass(Stored):
    name: str
    role: Role
    group: str
    """Classes of one group are merged when reporting, never when classifying."""


class Components(Stored):
    """Pooled within-class principal components of the bands that a model was trained through.

    `scores = loadings @ (reflectance - mean)`, with reflectance as a fraction.
    """

    loadings: list[list[float]]
    """(component, band), orthonormal rows."""
    mean: list[float]
    eigenvalues: list[float]
    """Within-class variance of each score."""
    covariance: list[list[float]]
    """(band, band) over all classes: what wood can look like, for carrying to other bands."""


class ModelCard(Stored):
    format_version: int = FORMAT_VERSION
    family: Literal["discriminant", "context", "ct"]
    """Which code prepares the graph's input and reads its output."""
    method: str
    classes: list[WoodClass]
    bands: BandSet
    components: Components | None = None
    grain: Grain = "horizontal"
    mm_per_px: float | None = None
    """The scale of the training images, where known."""
    simulated: bool = False
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The family's own parameters."""
    validation: dict[str, JsonValue] = Field(default_factory=dict)
    """Scores on held-out specimens, and how they were split."""
    credit: str = ""
    taught_on: list[str] | None = None
    """Short digests of the training images' files, by which `evaluate` knows them again."""
