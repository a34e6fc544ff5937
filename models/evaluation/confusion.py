"""Counting how often each true class was given each name."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def confusion_matrix(truth: ArrayLike, given: ArrayLike, classes: int) -> NDArray[np.int64]:
    """(true class, given class) counts, from two like arrays of numbers below `classes`."""
    pairs = np.ravel(truth).astype(np.intp)
    pairs *= classes
    pairs += np.ravel(given)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
