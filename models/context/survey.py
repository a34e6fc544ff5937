"""A first look at a set, which settles its scale, its components and the way to train on it."""

from dataclasses import dataclass, replace

import numpy as np

from drivers.errors import InputError
from models.card import Grain, ModelCard
from models.components import fit_components, scores_of
from models.context.layers import Array
from models.context.photographs import median_colour, width_across
from models.context.regimen import COARSE, FINE, Regimen
from models.context.settings import Optics
from models.evaluation.defects import marks_of
from models.findings import INVALID
from models.regions import brightest, piece_outline
from models.sets import LabelledSet, Mark

MAX_COMPONENTS = 8
_IMAGES = 48
_PIXELS_PER_IMAGE = 4000
_INPUT_PX = 500_000
"""Larger frames are reduced, to keep the pace of the line."""
_BOX_SIDE_PX = 24
"""Loosely labelled images are reduced until the median defect is about this wide…"""
_LEAST_COARSE_SIDE_PX = 12
"""…and narrower defects than this need a label for every pixel."""
_LEAST_SPREAD = 0.002


@dataclass(frozen=True)
class Survey:
    card: ModelCard
    optics: Optics
    regimen: Regimen


def survey(labelled: LabelledSet, grain: Grain, rng: np.random.Generator) -> Survey:
    colours: list[Array] = []
    labels, medians, frames, widths_px, scales = [], [], [], [], []
    marks: list[Mark] = []
    simulated = False
    for sample in labelled.samples[:: len(labelled.samples) // _IMAGES + 1]:
        cube, mask = sample.cube(), sample.mask()
        piece = piece_outline(brightest(cube.reflectance))
        usable = np.flatnonzero(piece & cube.valid & (mask != INVALID))
        chosen = rng.choice(usable, _PIXELS_PER_IMAGE) if usable.size else usable
        colours.append(cube.reflectance.reshape(len(cube.bands), -1)[:, chosen].T)
        labels.append(mask.ravel()[chosen])
        medians.append(median_colour(cube.reflectance, piece))
        frames.append(cube.shape)
        widths_px.append(width_across(piece, grain))
        scales += [cube.mm_per_px] if cube.mm_per_px else []
        marks += marks_of(sample, mask, labelled.classes)
        simulated |= cube.simulated
    usual = np.median(medians, axis=0) if labelled.bands.wavelength_nm is None else None
    if usual is not None:
        colours = [each * usual / median for each, median in zip(colours, medians, strict=True)]
    pixels = np.concatenate(colours)
    if not pixels.size or not np.ptp(pixels, axis=0).any():
        raise InputError("No piece shows in the labelled pixels: they are black, or one colour.")
    components = fit_components(pixels, np.concatenate(labels), MAX_COMPONENTS)
    scores = scores_of(components, pixels)
    # Defects are a small share of the pixels, so the classes' own spread is counted in too.
    loadings = np.array(components.loadings)
    covariance = (np.cov(scores.T) + loadings @ components.covariance @ loadings.T) / 2
    covariance += _LEAST_SPREAD**2 * np.eye(len(loadings))

    rows, columns = np.median(frames, axis=0).astype(int).tolist()
    reduction, regimen = _resolution(labelled, marks, rows * columns)
    optics = Optics(
        reduction=reduction,
        frame_px=(rows, columns),
        piece_width_px=max(1.0, float(np.median(widths_px))),
        usual=None if usual is None else usual.tolist(),
        centre=scores.mean(axis=0).tolist(),
        whitening=np.linalg.inv(np.linalg.cholesky(covariance)).tolist(),
    )
    card = ModelCard(
        family="context",
        method="network",
        classes=labelled.classes,
        bands=labelled.bands,
        components=components,
        grain=grain,
        mm_per_px=float(np.median(scales)) if scales else None,
        simulated=simulated,
        taught_on=labelled.digests,
    )
    return Survey(card, optics, regimen)


def _resolution(labelled: LabelledSet, marks: list[Mark], frame_px: int) -> tuple[int, Regimen]:
    """Boxes are loose, and so are outlines painted on photographs, unless they part the rings."""
    reduction = int(np.ceil((frame_px / _INPUT_PX) ** 0.5))
    boxed = 2 * sum(sample.boxes is not None for sample in labelled.samples) > len(labelled.samples)
    one_clear = sum(each.role == "clear" for each in labelled.classes) == 1
    if not marks or not (boxed or (one_clear and labelled.bands.wavelength_nm is None)):
        return reduction, FINE
    boxes = np.array([mark.box_px for mark in marks])
    side_px = float(np.median((boxes[:, 2:] - boxes[:, :2]).min(axis=1)))
    reduction = max(reduction, round(side_px / _BOX_SIDE_PX))
    if side_px / reduction < _LEAST_COARSE_SIDE_PX:
        return reduction, FINE
    return reduction, COARSE if boxed else replace(COARSE, extents=FINE.extents)
