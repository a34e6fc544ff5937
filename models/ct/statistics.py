"""Wei's measures of accuracy, and the tests that the paper applies to them."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from models.evaluation.confusion import confusion_matrix


@dataclass(frozen=True)
class Confusion:
    counts: NDArray[np.int64]
    """(true class, given class). A last column counts pixels given none of the classes."""

    @classmethod
    def of(cls, truth: NDArray[Any], given: NDArray[Any], labels: list[int]) -> Self:
        """Over the pixels whose truth is one of `labels`."""
        size = len(labels)
        place = np.full(256, size)
        place[labels] = range(size)
        return cls(confusion_matrix(place[truth], place[given], size + 1)[:size])

    @classmethod
    def total(cls, parts: Iterable["Confusion"]) -> Self:
        return cls(np.sum([part.counts for part in parts], axis=0))

    @property
    def class_accuracy(self) -> NDArray[np.float64]:
        """The producer's accuracy of each class; NaN for one that is absent."""
        totals = self.counts.sum(axis=1)
        return np.asarray(np.diag(self.counts) / np.where(totals > 0, totals, np.nan))

    @property
    def mean_class_accuracy(self) -> float:
        return float(np.nanmean(self.class_accuracy))

    @property
    def overall_accuracy(self) -> float:
        return float(np.trace(self.counts) / self.counts.sum())

    @property
    def false_negatives(self) -> NDArray[np.int64]:
        return np.asarray(self.counts.sum(axis=1) - np.diag(self.counts))

    @property
    def false_positives(self) -> NDArray[np.int64]:
        return np.asarray(self.counts.sum(axis=0)[:-1] - np.diag(self.counts))

    def summary(self, names: list[str]) -> dict[str, Any]:
        """For a model's card."""
        by_class = zip(names, self.class_accuracy.round(4).tolist(), strict=True)
        return {
            "mean_class_accuracy": round(self.mean_class_accuracy, 4),
            "overall_accuracy": round(self.overall_accuracy, 4),
            "class_accuracy": {name: share for name, share in by_class if not np.isnan(share)},
        }


@dataclass(frozen=True)
class Difference:
    """Tukey's 95% interval for the accuracy of `second` less that of `first`."""

    first: str
    second: str
    low: float
    high: float

    @property
    def significant(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class ClassComparison:
    anova_p: float | None
    """None where no estimate differs from fold to fold, which leaves nothing to test."""
    differences: list[Difference]


def compare_classes(accuracies: dict[str, ArrayLike]) -> ClassComparison:
    """One-way ANOVA and Tukey's test, over each class's accuracy in each fold."""
    names, groups = list(accuracies), [np.asarray(each, float) for each in accuracies.values()]
    if len(groups) < 2 or not any(np.ptp(group) for group in groups):
        return ClassComparison(None, [])
    interval = stats.tukey_hsd(*groups).confidence_interval(0.95)
    differences = [
        Difference(names[a], names[b], float(interval.low[b, a]), float(interval.high[b, a]))
        for a, b in combinations(range(len(names)), 2)
    ]
    return ClassComparison(float(stats.f_oneway(*groups).pvalue), differences)


def welch_p(first: ArrayLike, second: ArrayLike) -> float | None:
    """The two-sided p of a two-sample t-test with unequal variances; None if neither varies."""
    if not (np.ptp(np.asarray(first)) or np.ptp(np.asarray(second))):
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one may be constant
        return float(stats.ttest_ind(first, second, equal_var=False).pvalue)
