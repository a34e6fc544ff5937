"""Fits QDA or LDA on component scores, and writes it as a model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import JsonValue
from scipy.special import chdtri

from calibration.bands import BandSet
from drivers.errors import InputError
from models.card import Components, Grain, ModelCard, WoodClass
from models.components import class_moments, fit_components, scores_of
from models.discriminant.export import export_discriminant
from models.discriminant.gaussian import Discriminant, fit_discriminant

POOLING = {"qda": 0.0, "lda": 1.0}
DEFAULT_COMPONENTS = 7
MIN_AREA_PX = 12

_FALSE_UNKNOWN_RATE = 1e-5
_MAX_UNKNOWN_DISTANCE = 64.0
_FOLDS = 5
_PART = 50_000


@dataclass(frozen=True)
class Samples:
    """Labelled pixels or spot spectra."""

    reflectance: NDArray[Any]
    """(sample, band)"""
    labels: NDArray[Any]
    """Indices into `classes`."""
    groups: NDArray[Any]
    """The specimen or run of each sample. Validation never splits one."""
    classes: Sequence[WoodClass]
    bands: BandSet


def train_discriminant(
    samples: Samples,
    *,
    pooling: float = 0.0,
    components: int = DEFAULT_COMPONENTS,
    priors: ArrayLike | None = None,
    min_area_px: int = MIN_AREA_PX,
    grain: Grain = "horizontal",
    mm_per_px: float | None = None,
    simulated: bool = False,
    taught_on: list[str] | None = None,
) -> bytes:
    """A model file's content. `pooling` and `priors` are as for `fit_discriminant`.

    Classes without samples keep their numbers and are never given; `priors` leaves them out.
    """
    _check_classes(samples, min(components, len(samples.bands)) + 1 if pooling == 0 else 2)
    basis, rule = _fit(samples.reflectance, samples.labels, components, pooling, priors)
    card = ModelCard(
        family="discriminant",
        method="lda" if pooling == 1 else "qda",
        classes=list(samples.classes),
        bands=samples.bands,
        components=basis,
        grain=grain,
        mm_per_px=mm_per_px,
        simulated=simulated,
        taught_on=taught_on,
        validation=_validate(samples, components, pooling),
    )
    unknown_distance = _unknown_distance(samples, basis, rule)
    taught = np.unique(samples.labels).tolist()
    return export_discriminant(rule, card, taught, unknown_distance, min_area_px)


def _check_classes(samples: Samples, least: int) -> None:
    counts = np.bincount(samples.labels, minlength=len(samples.classes))
    taught = [(each, n) for each, n in zip(samples.classes, counts, strict=True) if n]
    few = [f"`{each.name}` has {n}" for each, n in taught if n < least]
    if few:
        raise InputError(f"Each class needs {least} samples or more, and {', '.join(few)}.")
    if not any(each.role == "clear" for each, _ in taught):
        raise InputError("No class is clear wood, so nothing could pass. Name one with --clear.")
    roles = [each.role for each in samples.classes]
    if "defect" in roles and not any(each.role == "defect" for each, _ in taught):
        raise InputError(
            "No defect is labelled. In a mask a pixel's value is its line of classes.txt, from 0, "
            "and 255 means unlabelled: a black-and-white mask needs 1 in place of 255."
        )
    if np.ptp(samples.reflectance, axis=0).max() == 0:
        raise InputError("All the labelled samples are one colour, so there is nothing to learn.")


def _fit(
    reflectance: NDArray[Any],
    labels: NDArray[Any],
    components: int,
    pooling: float,
    priors: ArrayLike | None = None,
) -> tuple[Components, Discriminant]:
    basis = fit_components(reflectance, labels, components)
    scores = class_moments(reflectance, labels).through(np.array(basis.loadings))
    moments = replace(scores, means=scores.means - np.dot(basis.loadings, basis.mean))
    return basis, fit_discriminant(moments, pooling, priors)


def _unknown_distance(samples: Samples, basis: Components, rule: Discriminant) -> float:
    """Real wood has heavier tails than a Gaussian, so the samples may push the limit out."""
    parts = np.array_split(samples.reflectance, len(samples.labels) // _PART + 1)
    costs = (rule.costs(scores_of(basis, part)) for part in parts)
    distances = np.concatenate([c.min(axis=1) - rule.penalties[c.argmin(axis=1)] for c in costs])
    gaussian = chdtri(len(basis.loadings), _FALSE_UNKNOWN_RATE)
    return float(max(gaussian, min(np.quantile(distances, 0.999), _MAX_UNKNOWN_DISTANCE)))


def _validate(samples: Samples, components: int, pooling: float) -> dict[str, JsonValue]:
    names, groups = np.unique(samples.groups, return_inverse=True)
    if len(names) < 2:
        return {"split": "none: there was only one group"}
    folds = groups % _FOLDS
    right = np.zeros(len(groups), dtype=bool)
    for fold in np.unique(folds):
        kept, held = folds != fold, folds == fold
        basis, rule = _fit(samples.reflectance[kept], samples.labels[kept], components, pooling)
        predicted = rule.predict(scores_of(basis, samples.reflectance[held]))
        right[held] = np.unique(samples.labels[kept])[predicted] == samples.labels[held]
    spread = {
        label: np.unique(folds[samples.labels == label]) for label in np.unique(samples.labels)
    }
    taught = [label for label in spread if len(spread[label]) > 1]
    rare = ", ".join(samples.classes[label].name for label in spread if label not in taught)
    if not taught:
        return {"split": "none: no class is in enough groups"}
    accuracy = np.array([100 * right[samples.labels == label].mean() for label in taught])
    return {
        **({"in_too_few_groups_to_score": rare} if rare else {}),
        "split": f"{folds.max() + 1} folds over {len(names)} groups, with equal priors",
        "mean_class_accuracy_pct": round(float(accuracy.mean()), 2),
        "class_accuracy_pct": {
            samples.classes[label].name: round(float(pct), 2)
            for label, pct in zip(taught, accuracy, strict=True)
        },
    }
