"""Defect by defect: which were found, and which were also given the right name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.card import WoodClass
from models.findings import Region
from models.regions import find_regions
from models.sets.labelled import Mark, Mask, Sample

MIN_OVERLAP = 0.3
"""Intersection over union. Outlines of defects in wood are too vague for more."""
_MIN_MARK_PX = 4


@dataclass(frozen=True)
class Pairing:
    """A labelled defect and the region that matched it. A miss or a false alarm lacks one."""

    mark: Mark | None
    region: Region | None


@dataclass(frozen=True)
class Tally:
    labelled: int = 0
    reported: int = 0
    found: int = 0
    named: int = 0

    @classmethod
    def of(cls, pairings: Sequence[Pairing]) -> "Tally":
        hits = [(each.mark, each.region) for each in pairings if each.mark and each.region]
        return cls(
            labelled=sum(each.mark is not None for each in pairings),
            reported=sum(each.region is not None for each in pairings),
            found=len(hits),
            named=sum(mark.label.casefold() == region.label.casefold() for mark, region in hits),
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.labelled + other.labelled,
            self.reported + other.reported,
            self.found + other.found,
            self.named + other.named,
        )

    @property
    def precision(self) -> float:
        return self.found / self.reported if self.reported else 1.0

    @property
    def recall(self) -> float:
        return self.found / self.labelled if self.labelled else 1.0

    @property
    def found_f1(self) -> float:
        return self._f1(self.found)

    @property
    def named_f1(self) -> float:
        return self._f1(self.named)

    def _f1(self, hits: int) -> float:
        """Reporting nothing where there is nothing is a perfect score."""
        total = self.labelled + self.reported
        return 2 * hits / total if total else 1.0


def marks_of(sample: Sample, mask: Mask, classes: Sequence[WoodClass]) -> Sequence[Mark]:
    """The sample's boxes around defects, or else the connected defects of its mask."""
    if sample.boxes is not None:
        flaws = {each.name for each in classes if each.role == "defect"}
        return [mark for mark in sample.boxes if mark.label in flaws]
    regions = find_regions(mask, classes, lambda *_: 1.0, _MIN_MARK_PX)
    return [Mark(region.label, region.box_px) for region in regions]


def pair_up(marks: Sequence[Mark], regions: Sequence[Region]) -> list[Pairing]:
    """One to one, best overlap first, whatever the names."""
    overlaps = _overlaps(
        np.reshape([mark.box_px for mark in marks], (-1, 1, 4)),
        np.reshape([region.box_px for region in regions], (1, -1, 4)),
    )
    partners: dict[int, int] = {}
    taken = set()
    near = np.argwhere(overlaps >= MIN_OVERLAP).tolist()
    for mark, region in sorted(near, key=lambda pair: -overlaps[*pair]):
        if mark not in partners and region not in taken:
            partners[mark] = region
            taken.add(region)
    return [
        *(Pairing(m, regions[partners[n]] if n in partners else None) for n, m in enumerate(marks)),
        *(Pairing(None, region) for n, region in enumerate(regions) if n not in taken),
    ]


def _overlaps(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    both = sides.clip(0).prod(axis=-1)
    areas = [(box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (a, b)]
    return np.asarray(both / (areas[0] + areas[1] - both))
