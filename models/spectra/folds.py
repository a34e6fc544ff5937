"""Folds of whole specimens, and what a rule may know without each."""

from collections.abc import Iterator

import numpy as np

from models.components import ClassMoments, Floats, class_moments
from models.spectra.spots import Indices

_LEAST_LEFT = 1e-3
"""Of a class's scatter. A smaller remainder of a subtraction is not trusted."""


def deal_folds(units: Indices, labels: Indices, most: int) -> Indices:
    """Each spectrum's fold. A specimen stays whole, and each class is spread over the folds."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(labels[first], kind="stable"))[unit] % most)


def without_each(
    features: Floats, labels: Indices, folds: Indices
) -> Iterator[tuple[Indices, Indices, ClassMoments]]:
    """Each fold's rows; the classes that the other folds hold; and their moments there.

    A fold is subtracted from the moments of the whole, so all folds cost as much as two passes.
    """
    whole, classes = class_moments(features, labels), np.unique(labels)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        counts, means, spread = whole.counts.copy(), whole.means.copy(), whole.covariances.copy()
        for at in np.searchsorted(classes, np.unique(labels[held])):
            gone = features[held[labels[held] == classes[at]]] - means[at]
            scatter = spread[at] * (counts[at] - 1)
            counts[at] -= len(gone)
            if not counts[at]:
                continue
            shift = gone.sum(axis=0) / counts[at]
            left = scatter - gone.T @ gone - counts[at] * np.outer(shift, shift)
            if (left.diagonal() > _LEAST_LEFT * scatter.diagonal()).all():
                means[at], spread[at] = means[at] - shift, left / (counts[at] - 1)
            else:
                kept = (labels == classes[at]) & (folds != fold)
                rest = class_moments(features[kept], labels[kept])
                means[at], spread[at] = rest.means[0], rest.covariances[0]
        taught = counts > 0
        yield held, classes[taught], ClassMoments(counts[taught], means[taught], spread[taught])
