"""Principal components of the pooled within-class covariance (Lebow et al. 1996).

Pooling within classes finds the ways in which one kind of wood varies, whatever the distances
between kinds and however many samples each has.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.card import Components

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ClassMoments:
    counts: NDArray[np.int64]
    means: Floats
    """(class, feature)"""
    covariances: Floats
    """(class, feature, feature), unbiased; zero for a class of one."""

    @property
    def pooled(self) -> Floats:
        freedom = self.counts - 1
        return np.tensordot(freedom / max(int(freedom.sum()), 1), self.covariances, axes=1)

    def through(self, weights: Floats) -> "ClassMoments":
        """The moments of `samples @ weights.T`."""
        covariances = weights @ self.covariances @ weights.T
        return ClassMoments(self.counts, self.means @ weights.T, covariances)


def class_moments(samples: ArrayLike, labels: ArrayLike) -> ClassMoments:
    """Moments of (sample, feature) values for each distinct label, in sorted order."""
    values, labels = np.asarray(samples), np.asarray(labels)
    classes, counts = np.unique(labels, return_counts=True)
    means, covariances = [], []
    for label, count in zip(classes, counts, strict=True):
        members = values[labels == label].astype(np.float64)
        means.append(members.mean(axis=0))
        members -= means[-1]
        covariances.append(members.T @ members / max(count - 1, 1))
    return ClassMoments(counts, np.array(means), np.array(covariances))


def eigenstructure(covariance: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first, and eigenvectors as rows, each with its largest entry positive.

    >>> eigenstructure(np.diag([1.0, 4.0]))[0].tolist()
    [4.0, 1.0]
    """
    values, columns = np.linalg.eigh(covariance)
    rows = columns.T[::-1]
    signs = np.sign(rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])
    return np.maximum(values[::-1], 0.0), rows * signs[:, None]


def leading(covariance: Floats, count: int) -> tuple[Floats, Floats]:
    """Up to `count` eigenvalues and eigenvectors. Flat directions are left out."""
    eigenvalues, loadings = eigenstructure(covariance)
    count = max(1, min(count, int((eigenvalues > 1e-9 * eigenvalues[0]).sum())))
    return eigenvalues[:count], loadings[:count]


def fit_components(reflectance: ArrayLike, labels: ArrayLike, count: int) -> Components:
    """Up to `count` components of (sample, band) reflectance."""
    moments = class_moments(reflectance, labels)
    eigenvalues, loadings = leading(moments.pooled, count)
    mean = moments.means.mean(axis=0)
    apart = moments.means - mean
    return Components(
        loadings=loadings.tolist(),
        mean=mean.tolist(),
        eigenvalues=eigenvalues.tolist(),
        covariance=(moments.covariances.mean(axis=0) + apart.T @ apart / len(apart)).tolist(),
    )


def scores_of(components: Components, reflectance: ArrayLike) -> Floats:
    """(sample, component) scores of (sample, band) reflectance in the components' own bands."""
    centred = np.asarray(reflectance, dtype=np.float64) - components.mean
    return np.asarray(centred @ np.array(components.loadings).T)
