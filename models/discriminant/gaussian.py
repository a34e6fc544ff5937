"""The Gaussian Bayes rule in floating point. LDA is the case of one shared covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.components import ClassMoments, Floats

_RIDGE = 1e-9
_TILE = 1024
"""Samples whose residuals for every class stay in the cache."""


@dataclass(frozen=True)
class Discriminant:
    """The class of least cost wins: `|whitening @ (x − mean)|² + penalty`."""

    means: Floats
    """(class, feature)"""
    whitening: Floats
    """(class, feature, feature)"""
    penalties: Floats
    """Log-determinant less twice the log prior. Lebow's equation 12 leaves out the former."""

    def costs(self, samples: ArrayLike) -> Floats:
        """(sample, class): minus twice the log posterior, up to a constant."""
        values, (classes, features) = np.asarray(samples), self.means.shape
        centres = self.whitening @ self.means[..., None]
        stacked = self.whitening.reshape(-1, features)
        costs = np.empty((len(values), classes))
        for start in range(0, len(values), _TILE):
            white = (stacked @ values[start : start + _TILE].T).reshape(classes, features, -1)
            white -= centres
            costs[start : start + _TILE] = np.einsum("cfn,cfn->nc", white, white) + self.penalties
        return costs

    def predict(self, samples: ArrayLike) -> NDArray[np.intp]:
        return np.asarray(self.costs(samples).argmin(axis=1))


def fit_discriminant(
    moments: ClassMoments, pooling: float = 0.0, priors: ArrayLike | None = None
) -> Discriminant:
    """QDA at `pooling` 0, LDA at 1, and between them each covariance shrunk to the pooled one.

    Priors are equal unless given.
    """
    pooled = moments.pooled
    ridge = _RIDGE * np.diag(np.diag(pooled) + np.finfo(float).tiny)
    covariances = (1 - pooling) * moments.covariances + pooling * pooled + ridge
    factors = np.linalg.cholesky(covariances)
    penalties = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    if priors is not None:
        penalties = penalties - 2 * np.log(np.asarray(priors, dtype=np.float64))
    return Discriminant(moments.means, np.linalg.inv(factors), penalties - penalties.min())
