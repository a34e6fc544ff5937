"""The default CT model: features relative to the log, and a committee of small networks."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from models.ct.classifier import Labels, Settings, SliceClassifier
from models.ct.features import ring_features
from models.ct.samples import Survey, Vectors, draw, sections
from models.ct.section import Section
from models.ct.statistics import Confusion
from models.ct.variations import synthetic_set, varied
from models.findings import INVALID
from models.model import Model
from models.network.descent import Rprop, descend
from models.network.perceptron import CrossEntropy, committee
from models.network.scaling import Scaling
from models.sets import LabelledSet
from models.synthetic.log import CLASSES

Progress = Callable[[str], None]

SYNTHETIC_LOGS = 256
_VIEWS = 96
"""Slices to draw from: a smaller set is varied until it gives this many."""
_VECTORS = 4000
"""Of each class, for each member."""
_MEMBERS, _HIDDEN_NODES, _EPOCHS = 4, 24, 250
_FOLDS = 4


@dataclass(frozen=True)
class Training:
    content: bytes
    names: list[str]
    """The classes of the confusion matrices."""
    held_out: dict[str, Confusion]
    """Each log's marked pixels, labelled by an int8 model that had not seen that log."""
    background_removed: float | None
    """The share of the pixels marked as background that fell outside the logs."""
    synthetic_logs: int
    """How many were mixed in."""


def train_rings(
    labelled: LabelledSet,
    *,
    seed: int = 0,
    effort: float = 1.0,
    validate: bool = True,
    progress: Progress = lambda _: None,
) -> Training:
    """`effort` scales the number of slices and vectors."""
    survey = Survey.of(labelled)
    random = np.random.default_rng(seed)
    views, each = max(round(_VIEWS * effort), 4), max(round(_VECTORS * effort), 200)
    copies = -(-views // len(labelled.samples))
    count = -(-_MEMBERS * each // (copies * len(labelled.samples)))
    defects = [n for n in survey.outputs if labelled.classes[n].role == "defect"]
    progress(f"Drawing vectors from {len(labelled.samples)} slices, each seen {copies} ways")
    own = []
    for original in sections(labelled.samples):
        seen = (varied(*original, random) if copy else original for copy in range(copies))
        own.append(
            Vectors.joined([_draw(*v, survey.outputs, defects, count, random) for v in seen])
        )
    logs = max(round(SYNTHETIC_LOGS * effort), 4)
    prior = _prior(survey, logs, each, random, progress)

    def fit(groups: list[str], validation: dict[str, object] | None = None) -> bytes:
        taught = [v for v, s in zip(own, labelled.samples, strict=True) if s.group in groups]
        # Synthetic logs are half of the lesson for a few logs, and fade as real ones add up.
        borrowed = round(each * min(0.5, 4 / len(groups))) if prior else 0
        sources = [(Vectors.joined(taught), each - borrowed), *[(p, borrowed) for p in prior]]
        return _fit(survey, sources, seed, validation)

    held_out: dict[str, Confusion] = {}
    groups, validation = labelled.groups, None
    if validate and len(groups) > 1:
        for fold in range(min(_FOLDS, len(groups))):
            left_out = groups[fold::_FOLDS]
            progress(f"Validating without {', '.join(left_out[:3])}{' …' * (len(left_out) > 3)}")
            model = Model.from_bytes(fit([group for group in groups if group not in left_out]))
            held_out |= {group: score(model, labelled, group, survey.outputs) for group in left_out}
        pooled = Confusion.total(held_out.values())
        validation = {
            "split": "each log, by a model that had not seen it",
            **pooled.summary(survey.names),
        }
    progress("Training on every slice")
    content = fit(groups, validation)
    return Training(content, survey.names, held_out, survey.background_removed, logs * len(prior))


def score(model: Model, labelled: LabelledSet, group: str, outputs: list[int]) -> Confusion:
    """The whole pipeline, from background removal to the filter, on one log's marked pixels."""
    classifier = SliceClassifier(model)
    members = [sample for sample in labelled.samples if sample.group == group]
    return Confusion.total(
        Confusion.of(mask, classifier.label(section).labels, outputs)
        for section, mask in sections(members)
    )


def _draw(
    section: Section,
    mask: Labels,
    outputs: list[int],
    defects: list[int],
    each: int,
    random: np.random.Generator,
) -> Vectors:
    """Vectors by area, with more from the clear wood round a defect.

    Equal numbers of each class make knots far commoner than they are, and every knot would come
    out too large unless its surroundings were as closely sampled as its inside.
    """
    labels = np.where(section.inside, section.to_polar(mask), np.uint8(INVALID))
    defect = np.isin(labels, defects)
    beside = cv2.dilate(defect.view(np.uint8), np.ones((9, 9), np.uint8)).view(np.bool_) & ~defect
    weights = np.asarray(section.distance_px * np.where(beside, 8, 1), np.float32)
    return draw(ring_features(section), labels, outputs, each, random, weights)


def _prior(
    survey: Survey, logs: int, each: int, random: np.random.Generator, progress: Progress
) -> list[Vectors]:
    """Vectors of synthetic logs, if the set is real wood of their kind; else none.

    Masks mark only plain cases, and say nothing of where one tissue ends and the next begins.
    The kind is green softwood, whose sapwood is far denser than its heartwood.
    """
    names = [name.casefold().removesuffix("s") for name in survey.names]
    known = [tissue.name for tissue in CLASSES]
    density = dict(zip(names, survey.density, strict=True))
    if survey.simulated or sorted(names) != sorted(known[1:]):
        return []
    if density["sapwood"] - density["heartwood"] < 0.25:
        return []
    progress(f"This is green softwood, so {logs} synthetic logs fill in what is not marked")
    outputs, knot = [known.index(name) for name in names], known.index("knot")
    slices = sections(synthetic_set(logs, int(random.integers(1000))).samples)
    count = -(-_MEMBERS * each // logs)
    return [Vectors.joined([_draw(*one, outputs, [knot], count, random) for one in slices])]


def _fit(
    survey: Survey,
    sources: list[tuple[Vectors, int]],
    seed: int,
    validation: dict[str, object] | None,
) -> bytes:
    """Each member learns from its own draw of so many vectors a class from each source."""
    random = np.random.default_rng(seed)
    lessons = [
        Vectors.joined([vectors.balanced(each, random) for vectors, each in sources])
        for _ in range(_MEMBERS)
    ]
    scaling = Scaling.fit(lessons[0].features)
    members = []
    for number, lesson in enumerate(lessons):
        scaled, classes = scaling.apply(lesson.features), len(survey.outputs)
        objective = CrossEntropy(scaled, lesson.labels, classes, _HIDDEN_NODES, seed + number)
        members.append(descend(objective, Rprop(), _EPOCHS).network)
    settings = Settings(
        features="rings",
        scaling=scaling,
        outputs=survey.outputs,
        density_range=survey.density_range,
    )
    return survey.model(committee(members), lessons[0].features, settings, validation)
