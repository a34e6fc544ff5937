"""The paper's "curve classification": every discriminant's errors, and a model to recommend."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.components import Floats, class_moments, eigenstructure, fit_components, scores_of
from models.evaluation.confusion import confusion_matrix
from models.spectra import recommendation, validation
from models.spectra.folds import deal_folds
from models.spectra.spots import Indices, Spots
from models.spectra.structure import condition_number
from models.spectra.validation import LDA, QDA

METHODS = {"lda": LDA, "qda": QDA}
CANDIDATE_COMPONENTS = 10
BEST_COMPONENTS = 7
_THINNING = 5
_MAX_SPECIMEN_FOLDS = 200
_SPECTRUM_FOLDS = 20


@dataclass(frozen=True)
class Errors:
    overall_pct: float
    """Spectra put in a wrong reporting group."""
    unmerged_pct: float
    by_group_pct: dict[str, float]
    confusion: Indices
    """(actual, predicted) classes."""


@dataclass(frozen=True)
class Trial:
    method: str
    data: str
    """ "raw", "thinned", "components" or "selected"."""
    features: int
    condition_number: float | None
    resubstitution: Errors
    leave_one_out: Errors
    by_specimen: Errors | None
    components: list[int] | None = None
    """Counted from 1, as in the paper."""

    @property
    def headline(self) -> Errors:
        return self.by_specimen or self.leave_one_out


@dataclass(frozen=True)
class Recommended:
    method: str
    pooling: float
    noise_floor: float
    """Added to every eigenvalue, in percent squared."""
    validation: str
    nested: Errors
    interval_pct: tuple[float, float]


@dataclass(frozen=True)
class Classification:
    recommended: Recommended
    discriminants: list[Trial]
    forward_selection: list[Trial]
    notes: list[str]

    def raw_error_pct(self, method: str) -> float | None:
        raw = (each for each in self.discriminants if (each.method, each.data) == (method, "raw"))
        return next((trial.headline.overall_pct for trial in raw), None)


def folds_of(spots: Spots) -> Indices:
    most = _SPECTRUM_FOLDS if spots.specimens is None else _MAX_SPECIMEN_FOLDS
    return deal_folds(spots.units, spots.labels, most)


def classify(spots: Spots, folds: Indices, progress: Callable[[str], None]) -> Classification:
    scores = scores_of(
        fit_components(spots.percent, spots.labels, CANDIDATE_COMPONENTS), spots.percent
    )
    data = {
        "raw": spots.percent,
        "thinned": spots.percent[:, ::_THINNING],
        "components": scores[:, :BEST_COMPONENTS],
    }
    trials, steps, notes = [], [], []
    for method, pooling in METHODS.items():
        progress(f"Validating {method.upper()}")
        for name, features in data.items():
            if obstacle := _obstacle(spots, features, folds, pooling):
                notes.append(f"{method.upper()} on {name} data is left out: {obstacle}.")
            else:
                trials.append(_trial(spots, method, name, features, folds))
        room = (
            count
            for count in range(scores.shape[1], 0, -1)
            if not _obstacle(spots, scores[:, :count], folds, pooling)
        )
        path = validation.select_forward(
            scores, spots.labels, spots.group_of, pooling, next(room, 0)
        )
        steps += [
            _trial(spots, method, "selected", scores[:, step.components], folds, step.components)
            for step in path
        ]
    return Classification(_recommend(spots, folds, progress), trials, steps, notes)


def _obstacle(spots: Spots, features: Floats, folds: Indices, pooling: float) -> str | None:
    """Why a covariance could not be inverted in some fold, if so."""
    moments, needed = class_moments(features, spots.labels), features.shape[1]
    held = np.zeros((folds.max() + 1, len(spots.classes)), dtype=int)
    np.add.at(held, (folds, spots.labels), 1)
    left = spots.counts - (1 if spots.specimens is None else held)
    if pooling == LDA:
        if np.maximum(left - 1, 0).sum(axis=-1).min() < needed:
            return f"{len(spots.labels)} spectra are too few for {needed} values each"
        exact = "some of its values are constant, or follow exactly from the others"
        return exact if _is_singular(moments.pooled) else None
    singular = np.array(list(map(_is_singular, moments.covariances)))
    few = np.flatnonzero((np.atleast_2d(left).min(axis=0) <= needed) | singular)
    names = ", ".join(f"{spots.classes[at]} ({spots.counts[at]})" for at in few)
    return f"too few distinct spectra for {needed} values each in {names}" if names else None


def _is_singular(covariance: Floats) -> bool:
    return condition_number(eigenstructure(covariance)[0]) is None


def _trial(
    spots: Spots,
    method: str,
    data: str,
    features: Floats,
    folds: Indices,
    components: list[int] | None = None,
) -> Trial:
    pooling, labels, count = METHODS[method], spots.labels, features.shape[1]
    by_specimen = None
    if spots.specimens is not None:
        source, refitted = (spots.percent, count) if data == "components" else (features, None)
        by_specimen = _errors(spots, validation.held_out(source, labels, folds, pooling, refitted))
    return Trial(
        method=method,
        data=data,
        features=count,
        condition_number=condition_number(
            eigenstructure(class_moments(features, labels).pooled)[0]
        ),
        resubstitution=_errors(spots, validation.resubstituted(features, labels, pooling)),
        leave_one_out=_errors(spots, validation.left_one_out(features, labels, pooling)),
        by_specimen=by_specimen,
        components=components and [index + 1 for index in components],
    )


def _errors(spots: Spots, predicted: Indices) -> Errors:
    mistakes = validation.wrong(predicted, spots.labels, spots.group_of)
    groups = spots.group_of[spots.labels]
    by_group = 100 * np.bincount(groups, mistakes) / np.bincount(groups)
    return Errors(
        overall_pct=100 * float(mistakes.mean()),
        unmerged_pct=100 * float((predicted != spots.labels).mean()),
        by_group_pct=dict(zip(spots.groups, by_group.tolist(), strict=True)),
        confusion=confusion_matrix(spots.labels, predicted, len(spots.classes)),
    )


def _recommend(spots: Spots, folds: Indices, progress: Callable[[str], None]) -> Recommended:
    known = spots.percent, spots.labels, spots.units, spots.group_of
    pooling = recommendation.choose(*known)
    predicted = recommendation.nested(*known, folds, progress)
    mistakes = validation.wrong(predicted, spots.labels, spots.group_of)
    low, high = validation.error_interval(mistakes, spots.units)
    if spots.specimens is None:
        split = f"{folds.max() + 1} folds of spectra"
    elif folds.max() == spots.specimens.max():
        split = "leave-one-specimen-out"
    else:
        split = f"{folds.max() + 1} folds of whole specimens"
    return Recommended(
        method=recommendation.method_name(pooling),
        pooling=pooling,
        noise_floor=recommendation.noise_floor(class_moments(spots.percent, spots.labels)),
        validation=split,
        nested=_errors(spots, predicted),
        interval_pct=(100 * low, 100 * high),
    )
