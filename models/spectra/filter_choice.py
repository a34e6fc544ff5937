"""Which bands tell the classes apart best, and how well that holds for unseen specimens."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from drivers.optics import WAVELENGTH_NM
from models.components import ClassMoments, Floats, class_moments
from models.discriminant.gaussian import fit_discriminant
from models.spectra.camera import IDEAL_WIDTHS_NM, Band, Camera, band_weights
from models.spectra.folds import deal_folds, without_each
from models.spectra.spots import Indices, Spots
from models.spectra.validation import error_interval, wrong

FOLDS = 10
POOLING = 0.5
"""One classifier for every set, half-way between QDA and LDA, so that only the bands differ."""
_NOISY_READINGS = 40_000


@dataclass(frozen=True)
class Offer:
    """The bands to choose from."""

    weights: Floats
    """(band, wavelength) on the spots' grid."""
    noise_pct: Floats
    evenly_spaced: dict[int, list[list[int]]]
    """For each number of bands, the evenly spaced sets: one for each width on offer."""


@dataclass(frozen=True)
class Outcome:
    bands: list[int]
    """Chosen on all the spectra."""
    error_pct: float
    """On held-out specimens, with bands chosen afresh in each fold."""
    interval_pct: tuple[float, float]
    evenly_spaced: list[int]
    evenly_spaced_error_pct: float


class _Search:
    """Minimises the sum over pairs of classes of the error that their Bhattacharyya distance gives.

    Unlike a count of mistakes it is smooth and needs only the moments. Adding one band to a set
    is a Schur complement, so all the candidates for a place are scored at once.
    """

    def __init__(self, moments: ClassMoments, offer: Offer, groups: Indices) -> None:
        self._offer = offer
        self._first, self._second = np.nonzero(np.triu(groups[:, None] != groups))
        means = moments.means @ offer.weights.T
        self._apart = means[self._first] - means[self._second]
        shrunk = (1 - POOLING) * moments.covariances + POOLING * moments.pooled
        self._crossed = offer.weights @ shrunk
        self._variances = (self._crossed * offer.weights).sum(axis=2) + offer.noise_pct**2

    def errors_with(self, bands: list[int]) -> Floats:
        """The criterion for these bands and each other one."""
        first, second = self._first, self._second
        rows = self._crossed[:, bands] @ self._offer.weights.T
        rows[:, range(len(bands)), bands] += self._offer.noise_pct[bands] ** 2
        _, _, own = self._extended(rows, self._variances, bands)
        mixed = (rows[first] + rows[second]) / 2
        variances = (self._variances[first] + self._variances[second]) / 2
        (whitening, white), left, determinants = self._extended(mixed, variances, bands)
        known = whitening @ self._apart[:, bands, None]
        new = self._apart - (known * white).sum(axis=1)
        distances = (np.square(known).sum(axis=1) + new**2 / left) / 8
        distances += (determinants - (own[first] + own[second]) / 2) / 2
        errors = ndtr(-np.sqrt(2 * np.maximum(distances, 0.0))).sum(axis=0)
        errors[bands] = np.inf
        return np.asarray(errors)

    @staticmethod
    def _extended(
        rows: Floats, variances: Floats, bands: list[int]
    ) -> tuple[tuple[Floats, Floats], Floats, Floats]:
        """The whitening and whitened rows; each band's variance left; the log-determinants."""
        factors = np.linalg.cholesky(rows[:, :, bands])
        whitening = np.linalg.inv(factors)
        white = whitening @ rows
        left = np.maximum(variances - np.square(white).sum(axis=1), 1e-12)
        base = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return (whitening, white), left, base + np.log(left)

    def error(self, bands: list[int]) -> float:
        """In one order, so that rounding never chooses between two orders of the same set."""
        *others, last = sorted(bands)
        return float(self.errors_with(others)[last])

    def improved(self, bands: list[int]) -> list[int]:
        """Exchanges one band at a time until none of them gains by it."""
        settled = 0
        for _ in range(10 * len(bands)):
            best = int(self.errors_with(bands[1:]).argmin())
            settled = settled + 1 if best == bands[0] else 1
            bands = [*bands[1:], best]
            if settled == len(bands):
                break
        return bands

    def sets(self) -> dict[int, tuple[list[int], list[int]]]:
        """For each number of bands, the best set found and the best evenly spaced one."""
        found, bands = {}, list[int]()
        for count, spaced in self._offer.evenly_spaced.items():
            even = min(spaced, key=self.error)
            grown = [*bands, int(self.errors_with(bands).argmin())]
            bands = min(self.improved(grown), self.improved(even), key=self.error)
            found[count] = sorted(bands), sorted(even)
        return found


def choose_bands(spots: Spots, offer: Offer, progress: Callable[[str], None]) -> dict[int, Outcome]:
    folds = deal_folds(spots.units, spots.labels, FOLDS)
    repeats = -(-_NOISY_READINGS // len(folds))
    mistakes = np.zeros((len(offer.evenly_spaced), 2, len(folds)))
    rng = np.random.default_rng(0)
    progress(f"Choosing among {len(offer.weights)} bands, afresh in {folds.max() + 1} folds")
    for held, taught, moments in without_each(spots.percent, spots.labels, folds):
        for at, pair in enumerate(_Search(moments, offer, spots.group_of[taught]).sets().values()):
            draws = rng.standard_normal((repeats, len(held), len(pair[0])))
            for side, bands in enumerate(pair):
                predicted = taught[_predict(moments, offer, bands, spots.percent[held], draws)]
                missed = wrong(predicted, spots.labels[held], spots.group_of)
                mistakes[at, side, held] = missed.mean(axis=0)
    final = _Search(class_moments(spots.percent, spots.labels), offer, spots.group_of).sets()
    outcomes = {}
    for (count, (bands, even)), (ours, theirs) in zip(final.items(), mistakes, strict=True):
        low, high = error_interval(ours, spots.units)
        outcomes[count] = Outcome(
            bands, 100 * ours.mean(), (100 * low, 100 * high), even, 100 * theirs.mean()
        )
    return outcomes


def _predict(
    moments: ClassMoments, offer: Offer, bands: list[int], unseen: Floats, draws: Floats
) -> Indices:
    """(repeat, spectrum) classes of single noisy pixels."""
    weights, noise = offer.weights[bands], offer.noise_pct[bands]
    seen = moments.through(weights)
    seen = replace(seen, covariances=seen.covariances + np.diag(noise**2))
    pixels = (unseen @ weights.T + noise * draws).reshape(-1, len(bands))
    return fit_discriminant(seen, POOLING).predict(pixels).reshape(draws.shape[:2])


def make_offer(bands: list[Band], camera: Camera, grid_nm: Floats, most: int) -> Offer:
    """For sets of 1 to `most` of these bands."""
    responses = np.array([band.curve * camera.light for band in bands])
    ends_nm = np.array([band.pass_band_nm for band in bands])
    centres_nm, widths_nm = ends_nm.mean(axis=1), np.maximum(np.ptp(ends_nm, axis=1), 2)

    def evenly_spaced(count: int, width_nm: float) -> list[int]:
        """The bands most like this width at the middles of equal parts of the range."""
        chosen: list[int] = []
        for target_nm in np.linspace(grid_nm[0], grid_nm[-1], 2 * count + 1)[1::2]:
            unlike = np.abs(centres_nm - target_nm) + np.abs(widths_nm - width_nm)
            unlike[chosen] = np.inf
            chosen.append(int(unlike.argmin()))
        return chosen

    return Offer(
        weights=band_weights(WAVELENGTH_NM, responses, grid_nm)[0],
        noise_pct=np.array([camera.noise_pct(band) for band in bands]),
        evenly_spaced={
            count: [evenly_spaced(count, width_nm) for width_nm in IDEAL_WIDTHS_NM]
            for count in range(1, most + 1)
        },
    )
