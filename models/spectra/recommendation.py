"""Which model to use: Friedman's (1989) regularised discriminants, from LDA to QDA.

Two kinds of shrinkage make a covariance fit to invert when classes are small: towards the pooled
covariance, and a floor added to every eigenvalue, which fades out the components that are noise.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from models.components import ClassMoments, Floats
from models.discriminant.gaussian import fit_discriminant
from models.spectra.folds import deal_folds, without_each
from models.spectra.spots import Indices
from models.spectra.structure import rank_of

POOLINGS = (1.0, 0.75, 0.5, 0.25, 0.0)
_FEWEST_BANDS = 20
"""With fewer, the median eigenvalue may well be signal."""
_INNER_FOLDS = 10
_SCORED_SPECTRA = 1000


def method_name(pooling: float) -> str:
    return {1.0: "LDA", 0.0: "QDA"}.get(pooling, f"QDA shrunk {pooling:.0%} towards LDA")


def noise_floor(moments: ClassMoments) -> float:
    """The median pooled eigenvalue. Smooth curves have few components, so most are noise."""
    eigenvalues = np.asarray(np.linalg.eigvalsh(moments.pooled)[::-1], np.float64)
    least = float(max(1e-9 * eigenvalues[0], 1e-12))  # In a tiny fold, nothing may vary at all.
    if len(eigenvalues) < _FEWEST_BANDS:
        return least
    return max(float(np.median(eigenvalues[: rank_of(eigenvalues)])), least)


def floored(moments: ClassMoments) -> ClassMoments:
    floor = noise_floor(moments) * np.eye(moments.means.shape[1])
    return replace(moments, covariances=moments.covariances + floor)


def choose(
    features: Floats,
    labels: Indices,
    units: Indices,
    group_of: Indices,
) -> float:
    """The pooling nearest to LDA whose held-out error is within a standard error of the best.

    The error is smoothed: it is the probability given to a wrong reporting group. Among a few dozen
    specimens, the very best candidate is mostly the luckiest (Breiman et al. 1984).
    """
    folds = deal_folds(units, labels, _INNER_FOLDS)
    scored = np.random.default_rng(0).permutation(len(labels)) < _SCORED_SPECTRA
    loss = np.zeros((len(POOLINGS), len(labels)))
    for held, taught, moments in without_each(features, labels, folds):
        if not len(taught):
            continue
        held = held[scored[held]]
        moments, unseen = floored(moments), features[held]
        other_group = group_of[labels[held], None] != group_of[taught]
        for index, pooling in enumerate(POOLINGS):
            costs = fit_discriminant(moments, pooling).costs(unseen)
            odds = np.exp(-0.5 * (costs - costs.min(axis=1, keepdims=True)))
            loss[index, held] = (odds * other_group).sum(axis=1) / odds.sum(axis=1)
    specimen = np.unique(units[scored], return_inverse=True)[1]
    by_specimen = np.array([np.bincount(specimen, each[scored]) for each in loss])
    behind = by_specimen - by_specimen[by_specimen.sum(axis=1).argmin()]
    gaps, errors = behind.mean(axis=1), behind.std(axis=1) / np.sqrt(behind.shape[1])
    return POOLINGS[int((gaps <= errors + 1e-6).argmax())]


def nested(
    features: Floats,
    labels: Indices,
    units: Indices,
    group_of: Indices,
    folds: Indices,
    progress: Callable[[str], None] = lambda _: None,
) -> Indices:
    """Each spectrum's class, where both the choice and the fit come from the other folds."""
    predicted = np.empty_like(labels)
    for fold, (held, taught, moments) in enumerate(without_each(features, labels, folds)):
        if fold % 10 == 0:
            progress(f"Choosing a model without fold {fold + 1} of {folds.max() + 1}")
        kept = folds != fold
        pooling = choose(features[kept], labels[kept], units[kept], group_of)
        rule = fit_discriminant(floored(moments), pooling)
        predicted[held] = taught[rule.predict(features[held])]
    return predicted
