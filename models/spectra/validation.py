"""Predictions for spectra that the rule has not seen, and what they say about its error."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from models.components import Floats, class_moments, leading
from models.discriminant.gaussian import fit_discriminant
from models.evaluation.intervals import wilson_interval
from models.spectra.folds import without_each
from models.spectra.spots import Indices

LDA, QDA = 1.0, 0.0
"""The `pooling` that gives each."""


def resubstituted(features: Floats, labels: Indices, pooling: float) -> Indices:
    return fit_discriminant(class_moments(features, labels), pooling).predict(features)


def held_out(
    features: Floats,
    labels: Indices,
    folds: Indices,
    pooling: float,
    components: int | None = None,
    priors: Floats | None = None,
) -> Indices:
    """Each spectrum's class by a rule, and any leading `components`, fitted to the other folds."""
    predicted = np.empty_like(labels)
    for held, taught, moments in without_each(features, labels, folds):
        unseen = features[held]
        if components:
            loadings = leading(moments.pooled, components)[1]
            moments, unseen = moments.through(loadings), unseen @ loadings.T
        rule = fit_discriminant(moments, pooling, None if priors is None else priors[taught])
        predicted[held] = taught[rule.predict(unseen)]
    return predicted


def left_one_out(features: Floats, labels: Indices, pooling: float) -> Indices:
    """What refitting `LDA` or `QDA` without each spectrum would say of it, from one fit.

    Taking a spectrum out changes a scatter matrix by rank one, so the Sherman–Morrison formula
    gives the new distances, and the determinant lemma the new determinant.
    """
    moments = class_moments(features, labels)
    rule = fit_discriminant(moments, pooling)
    rows, size = np.arange(len(labels)), moments.counts[labels]
    # A spectrum lies this much further from the mean of the others in its class.
    stretch = size / (size - 1)
    if pooling == LDA:
        white, means = features @ rule.whitening[0].T, rule.means @ rule.whitening[0].T
        own = white - means[labels]
        apart = np.square(means[:, None] - means).sum(axis=2)[labels]
        squared = np.square(own).sum(axis=1, keepdims=True)
        toward = (own * means[labels]).sum(axis=1, keepdims=True) - own @ means.T
        distances, along = squared + 2 * toward + apart, squared + toward
        distances[rows, labels] *= stretch**2
        along[rows, labels] *= stretch
        weight = stretch[:, None] / (len(labels) - len(means))
        costs = distances + weight * along**2 / np.maximum(1 - weight * squared, 1e-12)
        return np.asarray(costs.argmin(axis=1))
    costs = rule.costs(features)
    squared = costs[rows, labels] - rule.penalties[labels]
    left = np.maximum(1 - stretch * squared / (size - 1), 1e-12)
    scale = (size - 1) / (size - 2)
    determinant = rule.penalties[labels] + np.log(left) + features.shape[1] * np.log(scale)
    costs[rows, labels] = stretch**2 * squared / (left * scale) + determinant
    return np.asarray(costs.argmin(axis=1))


@dataclass(frozen=True)
class Step:
    components: list[int]
    """Those chosen so far, in order, counted from 0."""
    predicted: Indices
    """By leaving out one spectrum at a time."""


def select_forward(
    scores: Floats,
    labels: Indices,
    group_of: Indices,
    pooling: float,
    steps: int,
    first: int | None = None,
) -> list[Step]:
    """Adds, each time, the component that leaves the fewest spectra in a wrong reporting group."""
    path: list[Step] = []
    chosen: list[int] = []
    for _ in range(min(steps, scores.shape[1])):
        trials = [[*chosen, new] for new in range(scores.shape[1]) if new not in chosen]
        if first is not None and not chosen:
            trials = [[first]]
        tried = (Step(trial, left_one_out(scores[:, trial], labels, pooling)) for trial in trials)
        path.append(min(tried, key=lambda step: wrong(step.predicted, labels, group_of).sum()))
        chosen = path[-1].components
    return path


def wrong(predicted: Indices, labels: Indices, group_of: Indices) -> NDArray[np.bool_]:
    return np.asarray(group_of[predicted] != group_of[labels])


def error_interval(mistakes: NDArray[np.bool_] | Floats, units: Indices) -> tuple[float, float]:
    """A 95% interval for the error, as a share.

    Spectra of one specimen tend to be wrong together. So this is Wilson's interval for the number
    of independent spectra that would vary as much as the specimens do (Korn and Graubard 1998).
    """
    sizes, errors, rate = np.bincount(units), np.bincount(units, mistakes), float(mistakes.mean())
    variance = np.square(errors - rate * sizes).sum() / sizes.sum() ** 2
    variance *= len(sizes) / (len(sizes) - 1)
    count = min(rate * (1 - rate) / variance, len(units)) if variance > 0 else len(sizes)
    return wilson_interval(rate, float(count), float(stdtrit(len(sizes) - 1, 0.975)))
