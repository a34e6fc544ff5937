"""From spot spectra to a model that a calibrated station runs on pixels."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from calibration.bands import BandSet
from drivers.errors import InputError
from drivers.optics import PIXEL_NOISE, WAVELENGTH_NM, band_pass
from models.card import Role, WoodClass
from models.components import Floats, fit_components, scores_of
from models.discriminant.training import DEFAULT_COMPONENTS, POOLING, Samples, train_discriminant
from models.evaluation.confusion import confusion_matrix
from models.projection import MAX_MISMATCH, estimate_scores
from models.spectra.camera import MAX_UNMEASURED, band_weights
from models.spectra.folds import deal_folds
from models.spectra.recommendation import choose, method_name
from models.spectra.spots import Indices, Sampling, Spots, class_index, read_spots
from models.spectra.validation import held_out

_PIXELS_PER_CLASS = 2000
_PLAIN_BANDS, _PLAIN_WIDTH_NM = 7, 40.0
_SWAPPED_SHARE = 0.05
_MISSED_SHARE = 0.1
_DEFECT_ODDS = 0.02
"""A defect's prior against a clear class. A table has as many spots of each; a piece has not."""


def train_from_spectra(
    path: Path,
    *,
    clear: Sequence[str],
    background: Sequence[str] = (),
    group: str | None = None,
    method: str | None = None,
    components: int = DEFAULT_COMPONENTS,
    bands: BandSet | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> bytes:
    """A model file's content, for a station with these `bands` or else for any with enough."""
    range_nm = (WAVELENGTH_NM[0], WAVELENGTH_NM[-1])
    sampling = Sampling(specimen_column=group)
    if bands is None:
        spots = read_spots(path, sampling, smooth=True)
    else:
        spots = read_spots(path, sampling, range_nm, smooth=True)
    roles = _roles(path, spots.classes, clear, background)
    for note in spots.notes:
        progress(note)

    if bands is None:
        trained, readings = _narrow_bands(spots.wavelength_nm), spots.percent / 100
    else:
        trained, readings = bands, _readings(path, spots, bands)
    # A spectroradiometer is far quieter than a pixel. A model that has not met the camera's noise
    # trusts components that the camera cannot see, and calls ordinary wood unknown.
    repeats = -(-_PIXELS_PER_CLASS * len(spots.classes) // len(readings))
    source = np.tile(np.arange(len(readings)), repeats)
    noise = np.random.default_rng(0).standard_normal((len(source), len(trained)))
    pixels = readings[source] + noise * (trained.noise or PIXEL_NOISE)
    labels, units = spots.labels[source], spots.units[source]

    if bands is None:
        components = _within_reach(pixels, labels, trained, components)
    scores = scores_of(fit_components(pixels, labels, components), pixels)
    if method == "qda":
        _check_sizes(path, spots, scores.shape[1])
    pooling = POOLING[method] if method else choose(scores, labels, units, np.arange(len(roles)))
    progress(f"Training {method_name(pooling)} on {scores.shape[1]} components")
    folds = deal_folds(units, labels, 5)

    def shares(priors: Floats | None) -> Floats:
        """(actual, predicted) shares of held-out pixels."""
        predicted = held_out(scores, labels, folds, pooling, priors=priors)
        counts = confusion_matrix(labels, predicted, len(roles))
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    classes = _grouped(spots.classes, roles, shares(None))
    priors, passed = _priors(classes, shares)
    for each, share in zip(classes, passed, strict=True):
        if each.role == "defect" and share > _MISSED_SHARE:
            progress(
                f"Warning: {share:.0%} of the pixels of unseen {each.name!r} would be taken for "
                "clear wood. Do not rely on this model for it; try other filters, or use images."
            )
    samples = Samples(pixels, labels, units, classes, trained)
    return train_discriminant(samples, pooling=pooling, components=components, priors=priors)


def _priors(classes: list[WoodClass], shares: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """The priors, and the share of each class that then passes as clear.

    A defect starts rare, which keeps specks off clear wood. While too much of it would pass, its
    prior is raised, as far as that of a clear class. A group rises together, so that none of its
    classes swallows the others.
    """
    roles, groups = np.array([(each.role, each.group) for each in classes]).T
    odds = np.where(roles == "defect", _DEFECT_ODDS, 1.0)
    while True:
        passed = shares(odds)[:, roles == "clear"].sum(axis=1)
        missed = np.isin(groups, groups[(passed > _MISSED_SHARE) & (odds < 1)])
        if not missed.any():
            return odds / odds.sum(), passed
        odds[missed] = np.minimum(2 * odds[missed], 1.0)


def _roles(
    path: Path, classes: list[str], clear: Sequence[str], background: Sequence[str]
) -> list[Role]:
    if not clear:
        raise InputError(
            f"Which classes of {path} are clear wood? Give --clear for each, from "
            f"{', '.join(classes)}. The rest become defects."
        )
    roles: list[Role] = ["defect"] * len(classes)
    for name in background:
        roles[class_index(classes, name)] = "background"
    for name in clear:
        if roles[class_index(classes, name)] == "background":
            raise InputError(f"Class {name!r} cannot be both --clear and --background.")
        roles[class_index(classes, name)] = "clear"
    return roles


def _check_sizes(path: Path, spots: Spots, components: int) -> None:
    counts = zip(spots.classes, spots.counts, strict=True)
    if few := [f"{name!r} has {count}" for name, count in counts if count <= components]:
        raise InputError(
            f"{path}: too few spectra for QDA on {components} components: {', '.join(few)}. "
            "Measure more, or leave out --method for a shrunk model."
        )


def _readings(path: Path, spots: Spots, bands: BandSet) -> Floats:
    response, grid_nm = bands.weights(), spots.wavelength_nm
    if response is None:
        raise InputError("The station's bands have no response curves to train through.")
    weights, unmeasured = band_weights(np.array(bands.wavelength_nm), response, grid_nm)
    if unmeasured.max() > MAX_UNMEASURED:
        raise InputError(
            f"Band {bands.names[unmeasured.argmax()]!r} gets {unmeasured.max():.0%} of its light "
            f"from outside the {grid_nm[0]:g} to {grid_nm[-1]:g} nm that {path} covers. Measure "
            "a wider range, or leave that band out."
        )
    return np.asarray(spots.percent / 100 @ weights.T)


def _narrow_bands(grid_nm: Floats) -> BandSet:
    """The spectra's own wavelengths, as noisy together as the bands of a plain station."""
    noise = PIXEL_NOISE * np.sqrt(max(len(grid_nm) / _PLAIN_BANDS, 1.0))
    return BandSet.at_wavelengths(grid_nm).model_copy(
        update={"noise": (float(noise),) * len(grid_nm)}
    )


def _within_reach(pixels: Floats, labels: Indices, trained: BandSet, most: int) -> int:
    """How many leading components evenly spaced filters supply, with room for other filters."""
    grid_nm = np.array(trained.wavelength_nm)
    centres_nm = np.linspace(grid_nm[0], grid_nm[-1], _PLAIN_BANDS + 2)[1:-1]
    if not WAVELENGTH_NM[0] < centres_nm[0] < centres_nm[-1] < WAVELENGTH_NM[-1]:
        raise InputError(f"No camera sees these spectra's {grid_nm[0]:g} to {grid_nm[-1]:g} nm.")
    response = [band_pass(centre_nm, _PLAIN_WIDTH_NM) for centre_nm in centres_nm]
    plain = BandSet.from_response(tuple(map(str, centres_nm)), WAVELENGTH_NM, response)
    for count in range(most, 1, -1):
        mismatch = estimate_scores(fit_components(pixels, labels, count), trained, plain).mismatch
        if mismatch <= 0.75 * MAX_MISMATCH:
            return count
    return 1


def _grouped(names: list[str], roles: list[Role], shares: Floats) -> list[WoodClass]:
    """Defects that are often taken for each other share a group, so that one is not cut in two."""
    defect = np.array(roles) == "defect"
    swapped = ((shares + shares.T) / 2 > _SWAPPED_SHARE) & defect & defect[:, None]
    group_of = connected_components(swapped, directed=False)[1]
    classes = []
    for name, role, own in zip(names, roles, group_of, strict=True):
        members = [other for other, its in zip(names, group_of, strict=True) if its == own]
        last_words = {re.split(r"[ _-]", member)[-1] for member in members}
        shared = len(members) > 1 and len(last_words) == 1
        group = last_words.pop() if shared else "_or_".join(members)
        classes.append(WoodClass(name=name, role=role, group=group if role == "defect" else role))
    return classes
