"""Images with their truth, whichever way it was drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calibration.bands import BandSet
from calibration.cube import Cube
from drivers.errors import InputError
from models.card import WoodClass
from models.findings import INVALID

Mask = NDArray[np.uint8]
"""(row, column) indices into a set's classes; `INVALID` where nothing was labelled."""


@dataclass(frozen=True)
class Mark:
    """One defect as its labeller boxed it."""

    label: str
    box_px: tuple[float, float, float, float]

    @property
    def area_px(self) -> float:
        x0, y0, x1, y1 = self.box_px
        return (x1 - x0) * (y1 - y0)


@dataclass(frozen=True)
class Sample:
    name: str
    group: str
    """Images of one specimen or run, which cross-validation never separates."""
    cube: Callable[[], Cube]
    """Reads the image, on each call."""
    mask: Callable[[], Mask]
    """For boxes: the inscribed ellipses, with the corners of each box unlabelled."""
    boxes: tuple[Mark, ...] | None = None
    """None where the outlines themselves were drawn."""
    digest: str | None = None
    """Of the image's file, whatever its name."""

    @classmethod
    def in_memory(cls, name: str, cube: Cube, mask: Mask, group: str | None = None) -> Self:
        return cls(name, group or name, lambda: cube, lambda: mask)


@dataclass(frozen=True)
class LabelledSet:
    classes: list[WoodClass]
    samples: list[Sample]
    bands: BandSet

    @cached_property
    def groups(self) -> list[str]:
        return sorted({sample.group for sample in self.samples})

    @property
    def digests(self) -> list[str] | None:
        return sorted({sample.digest for sample in self.samples if sample.digest}) or None


def merge_sets(sets: Sequence[LabelledSet]) -> LabelledSet:
    """One set, numbered as the first. Classes, and groups, of the same name are the same."""
    classes: dict[str, WoodClass] = {}
    samples = []
    for labelled in sets:
        if labelled.bands.names != sets[0].bands.names:
            raise InputError(
                f"One set has the bands {', '.join(sets[0].bands.names)} and another has "
                f"{', '.join(labelled.bands.names)}. Train on images from one kind of camera."
            )
        for new in labelled.classes:
            known = classes.setdefault(new.name.casefold(), new)
            if known.role != new.role:
                raise InputError(
                    f"The class `{new.name}` is {known.role} in one set and {new.role} in "
                    "another. Give it one role in classes.toml."
                )
        table = np.full(256, INVALID, np.uint8)
        table[: len(labelled.classes)] = [
            list(classes).index(new.name.casefold()) for new in labelled.classes
        ]
        for sample in labelled.samples:
            boxes = sample.boxes and tuple(
                replace(mark, label=classes[mark.label.casefold()].name) for mark in sample.boxes
            )
            mask = partial(_renumbered, sample.mask, table)
            samples.append(replace(sample, mask=mask, boxes=boxes))
    return LabelledSet(list(classes.values()), samples, sets[0].bands)


def _renumbered(mask: Callable[[], Mask], table: Mask) -> Mask:
    return table[mask()]
