"""How many components describe the curves, and whether the classes vary in the same ways.

The tests are those of Mardia, Kent and Bibby, Multivariate Analysis (1979), as Lebow cites them.
"""

import numpy as np
from scipy.special import chdtrc, gammaincinv

from models.components import ClassMoments, Floats, eigenstructure
from models.spectra.folds import without_each
from models.spectra.spots import Indices

SCREE_POINTS = 10


def by_scree(eigenvalues: Floats) -> int:
    """Cattell's elbow: the point of the scree plot that lies furthest below its chord."""
    shown = eigenvalues[:SCREE_POINTS]
    return int((np.linspace(shown[0], shown[-1], len(shown)) - shown).argmax()) + 1


def by_variance(eigenvalues: Floats, share: float) -> int:
    """Equation 7: the fewest components that hold more than `share` of the variance."""
    return int((np.cumsum(eigenvalues) / eigenvalues.sum() > share).argmax()) + 1


def by_kaiser(eigenvalues: Floats) -> int:
    """Equation 8: those at least as large as the average."""
    return int((eigenvalues >= eigenvalues.mean()).sum())


def by_bartlett(eigenvalues: Floats, freedom: int, level: float = 0.05) -> int:
    """The fewest components that leave a rest whose eigenvalues may all be equal."""
    values = eigenvalues[: rank_of(eigenvalues)]
    for kept in range(len(values) - 1):
        rest = values[kept:]
        statistic = len(rest) * (np.log(rest.mean()) - np.log(rest).mean())
        statistic *= freedom - (2 * len(values) + 11) / 6
        if chdtrc((len(rest) + 2) * (len(rest) - 1) / 2, max(statistic, 0.0)) > level:
            return kept
    return len(values) - 1


def rank_of(eigenvalues: Floats) -> int:
    return max(int((eigenvalues > 1e-12 * eigenvalues[0]).sum()), 1)


def condition_number(eigenvalues: Floats) -> float | None:
    """None where the matrix is singular."""
    singular = rank_of(eigenvalues) < len(eigenvalues) or not eigenvalues.any()
    return None if singular else float(eigenvalues[0] / eigenvalues[-1])


def press(percent: Floats, labels: Indices, folds: Indices) -> tuple[Floats, Floats]:
    """Mean squared error of held-out curves rebuilt from 1, 2, … components, in two forms.

    The first is equation 13. It can only fall, since a curve's own values set its scores. In the
    second each wavelength is predicted from the others, so it rises once components are noise.
    """
    bands = percent.shape[1]
    whole, unseen = np.zeros(bands - 1), np.zeros(bands - 1)
    for held, _, moments in without_each(percent, labels, folds):
        loadings = eigenstructure(moments.pooled)[1]
        # Rebuilt about the overall mean, so a curve's class need not be known.
        rest = percent[held] - np.average(moments.means, axis=0, weights=moments.counts)
        scatter, leverage = rest.T @ rest, np.zeros(bands)
        for count, loading in enumerate(loadings[:-1]):
            scatter -= np.outer(loading, loading @ scatter)
            scatter -= np.outer(scatter @ loading, loading)
            leverage += loading**2
            squares = np.maximum(np.diag(scatter), 0.0)
            whole[count] += squares.sum()
            unseen[count] += ((squares + 1e-12) / np.maximum(1 - leverage, 1e-9) ** 2).sum()
    return whole / percent.size, unseen / percent.size


def rebuilt(curve: Floats, mean: Floats, loadings: Floats) -> Floats:
    """Equation 6."""
    return np.asarray(mean + (loadings @ (curve - mean)) @ loadings)


def subspace_angles(bases: Floats) -> Floats:
    """Krzanowski (1979): (class, direction) degrees, from (class, component, band) loadings.

    Direction k is the kth closest to all the classes' subspaces at once; the angle is between it
    and each of them.
    """
    closest = eigenstructure(np.einsum("ckp,ckq->pq", bases, bases))[1][: bases.shape[1]]
    cosines = np.linalg.norm(bases @ closest.T, axis=1)
    return np.asarray(np.degrees(np.arccos(np.minimum(cosines, 1.0))))


def gnanadesikan_lee(moments: ClassMoments) -> tuple[Floats, Floats]:
    """Each class's gamma quantile and trace. Equal covariances put them on a straight line.

    The traces of the sums of products are scaled to the average class size, so sizes may differ.
    """
    traces = np.trace(moments.covariances, axis1=1, axis2=2) * (moments.counts - 1).mean()
    spread = max(float(np.log(traces.mean()) - np.log(traces).mean()), 1e-9)
    shape = (1 + np.sqrt(1 + 4 * spread / 3)) / (4 * spread)  # Thom's estimate
    ranks = traces.argsort().argsort()
    return gammaincinv(shape, (ranks + 0.5) / len(traces)), traces
