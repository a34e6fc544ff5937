"""Trains a per-pixel discriminant on labelled images."""

from collections.abc import Callable

import cv2
import numpy as np

from models.card import Grain
from models.discriminant.training import (
    DEFAULT_COMPONENTS,
    MIN_AREA_PX,
    POOLING,
    Samples,
    train_discriminant,
)
from models.findings import INVALID
from models.regions import connected, piece_outline
from models.sets import LabelledSet

_PIXELS_PER_CLASS = 200_000
_MAX_IGNORED_MM2 = 10.0
_MAX_IGNORED_SHARE = 4e-4
"""Of the picture, where the scale is not known."""
_RING = np.ones((3, 3), dtype=np.uint8)


def train_on_images(
    labelled: LabelledSet,
    method: str,
    *,
    grain: Grain,
    components: int = DEFAULT_COMPONENTS,
    seed: int = 0,
    progress: Callable[[str], None] = lambda message: None,
) -> bytes:
    """Priors are the classes' shares of the labelled wood."""
    random = np.random.default_rng(seed)
    classes, count = labelled.classes, len(labelled.samples)
    values_cap = _PIXELS_PER_CLASS * DEFAULT_COMPONENTS // max(len(labelled.bands), 7)
    per_image = max(values_cap // count, 1)
    is_defect = np.array([each.role == "defect" for each in classes] + [False] * 256)
    totals = np.zeros(len(classes))
    reflectance, labels, groups, defect_areas_px = [], [], [], []
    for number, sample in enumerate(labelled.samples, start=1):
        cube, mask = sample.cube(), sample.mask()
        defect_areas_px += [area.sum() for _, area in connected(is_defect[mask].view(np.uint8))]
        piece = cv2.erode(piece_outline(cube.reflectance.max(axis=0)).view(np.uint8), _RING)
        mask = np.where(piece.view(np.bool_) & cube.valid, mask, np.uint8(INVALID))
        for label in range(len(classes)):
            places = np.flatnonzero(mask == label)
            totals[label] += len(places)
            chosen = random.choice(places, min(len(places), per_image), replace=False)
            reflectance.append(cube.reflectance.reshape(len(cube.bands), -1)[:, chosen].T)
            labels.append(np.full(len(chosen), label, np.uint8))
            groups.append(np.full(len(chosen), labelled.groups.index(sample.group), np.int32))
        if number % 50 == 0 or number == count:
            progress(f"Sampled {number} of {count} images")

    taught = np.flatnonzero(totals)
    for absent in np.flatnonzero(totals == 0):
        progress(f"No pixel is labelled `{classes[absent].name}`, so the model will not know it")
    samples = Samples(
        np.concatenate(reflectance),
        np.concatenate(labels),
        np.concatenate(groups),
        classes,
        labelled.bands,
    )
    # Ignore specks far smaller than any defect taught, but never much.
    limit_px = (
        _MAX_IGNORED_MM2 / cube.mm_per_px**2 if cube.mm_per_px else mask.size * _MAX_IGNORED_SHARE
    )
    small_px = np.percentile(defect_areas_px, 25) / 2 if defect_areas_px else 0
    return train_discriminant(
        samples,
        pooling=POOLING[method],
        components=components,
        priors=totals[taught] / totals.sum(),
        min_area_px=int(max(MIN_AREA_PX, min(small_px, limit_px))),
        grain=grain,
        mm_per_px=cube.mm_per_px,
        simulated=cube.simulated,
        taught_on=labelled.digests,
    )
