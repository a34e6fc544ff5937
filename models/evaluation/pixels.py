"""Pixel by pixel: a confusion matrix between a set's classes and a model's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.card import WoodClass
from models.evaluation.confusion import confusion_matrix
from models.findings import INVALID, OFF_PIECE, UNKNOWN, UNKNOWN_NAME
from models.regions import Labels
from models.sets.classes import CLEAR


class PixelConfusion:
    """Classes are matched by name. Unlabelled and unmeasured pixels are left out.

    Where the set and the model divide clear wood and background differently, all of that is one
    class. The table counts as background, or as the first clear class if there is none.
    """

    def __init__(self, truth: Sequence[WoodClass], model: Sequence[WoodClass]) -> None:
        def plain(classes: Sequence[WoodClass]) -> set[str]:
            return {each.name.casefold() for each in classes if each.role != "defect"}

        merged = plain(truth) != plain(model)
        names: dict[str, int] = {}
        self.classes: list[WoodClass] = []

        def number(each: WoodClass) -> int:
            if merged and each.role != "defect":
                each = WoodClass(name=CLEAR, role="clear", group=CLEAR)
            if names.setdefault(each.name.casefold(), len(names)) == len(self.classes):
                self.classes.append(each)
            return names[each.name.casefold()]

        true_numbers, given_numbers = [*map(number, truth)], [*map(number, model)]
        unknown = number(WoodClass(name=UNKNOWN_NAME, role="defect", group=UNKNOWN_NAME))
        roles = [each.role for each in self.classes]
        self._true, self._given = np.zeros((2, 256), np.intp)
        self._true[: len(truth)], self._given[: len(model)] = true_numbers, given_numbers
        self._given[UNKNOWN] = unknown
        self._given[OFF_PIECE] = roles.index("background" if "background" in roles else "clear")
        self.counts = np.zeros((len(names), len(names)), np.int64)
        """(true class, given class)"""

    def add(self, truth: Labels, labels: Labels) -> None:
        pairs = confusion_matrix(truth, labels, 256)
        pairs[INVALID] = pairs[:, INVALID] = 0
        np.add.at(self.counts, np.ix_(self._true, self._given), pairs)

    @property
    def errors(self) -> int:
        return int(self.counts.sum() - self.counts.trace())

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / max(self.counts.sum(), 1))

    @property
    def iou(self) -> NDArray[np.float64]:
        """Of each class; 0 for one that neither side has."""
        both = self.counts.diagonal()
        either = self.counts.sum(axis=0) + self.counts.sum(axis=1) - both
        return np.asarray(both / np.maximum(either, 1))

    @property
    def defect_iou(self) -> float:
        """Of all defects together, whatever their names."""
        flaws = np.array([each.role == "defect" for each in self.classes])
        either = self.counts.sum() - self.counts[np.ix_(~flaws, ~flaws)].sum()
        return float(self.counts[np.ix_(flaws, flaws)].sum() / either) if either else 1.0
