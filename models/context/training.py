"""Teaching the default model: the network on all images, and its thresholds on held-out groups."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
from pydantic import JsonValue
from threadpoolctl import threadpool_limits

from drivers.errors import InputError
from models.card import Grain, WoodClass
from models.context import validation
from models.context.batches import Batches
from models.context.decoding import Decoder
from models.context.examples import RIM_PX, Example, make_example
from models.context.export import export_network, pack_weights
from models.context.fitting import fit
from models.context.framing import Framer
from models.context.layers import Convolution
from models.context.novelty import clear_of_edge, familiar_from
from models.context.regimen import MIN_STEPS
from models.context.scoring import Int8Network
from models.context.settings import Settings, Thresholds
from models.context.survey import survey
from models.context.validation import Trial
from models.regions import Mask
from models.sets import LabelledSet, Mark, merge_sets
from models.sets.grain import measure_grain

Progress = Callable[[str], None]

MAX_IMAGES = 3000
FOLD_EFFORT = 0.3
"""Each fold's share of the final network's steps. Together they take about as long as it does."""
_RANGE_BATCHES = 8


def train_context(
    sets: Sequence[LabelledSet],
    *,
    grain: Grain | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    effort: float = 1.0,
    credit: str = "",
) -> bytes:
    """A model file's content. The same sets, seed and libraries give the same bytes.

    `grain` is measured if it is not given. `effort` scales the number of training steps.
    """
    say = progress or (lambda _: None)
    stop = threading.Event()
    # The products are too small to share between cores; the folds get the second core instead.
    with threadpool_limits(1), ThreadPoolExecutor(1) as beside:
        course = Course(merge_sets(sets), grain, seed, say)
        steps = course.regimen.steps(len(course.examples), effort)

        def check_stop(_: int) -> None:
            if stop.is_set():
                raise CancelledError

        def report(step: int) -> None:
            if 10 * step // steps > 10 * (step - 1) // steps:
                say(f"Training: step {step} of {steps}")

        folds = beside.submit(course.cross_validate, round(FOLD_EFFORT * steps), check_stop)
        try:
            layers = course.fit(course.examples, steps, 0, report)
            trials = folds.result()
        finally:
            stop.set()
        thresholds = validation.choose(trials, course.default_thresholds)
        return course.export(layers, thresholds, _scores(trials, thresholds, course), credit)


class Course:
    """A set made ready for training, and what can be trained on it."""

    def __init__(
        self, labelled: LabelledSet, grain: Grain | None, seed: int, say: Progress
    ) -> None:
        _check(labelled)
        self._seed, self._say = seed, say
        found = survey(labelled, grain or measure_grain(labelled), np.random.default_rng(seed))
        self.card, self._optics, self.regimen = found.card, found.optics, found.regimen
        self._framer = Framer(self.card, self._optics, labelled.bands)
        self.examples = [
            make_example(sample, self.card, self._framer, self.regimen)
            for sample in labelled.samples
        ]
        lessons = [mark for example in self.examples for mark in example.lessons]
        _check_taught(self.examples, lessons, labelled.classes)
        small_px = np.quantile([mark.area_px for mark in lessons], 0.1)
        self.default_thresholds = Thresholds(min_area_px=float(np.clip(0.15 * small_px, 4, 24)))
        self._familiar = familiar_from(example.view for example in self.examples)
        say(
            f"{len(self.examples)} images in {len(labelled.groups)} groups, "
            f"{len(lessons)} defects, {self.card.grain} grain"
        )
        flaws = [each.name for each in labelled.classes if each.role == "defect"]
        marked = {mark.label for mark in lessons}
        if unseen := [name for name in flaws if name not in marked]:
            say(f"No example of {', '.join(unseen)}: expect such defects to be missed or misnamed")

    def fit(
        self, examples: Sequence[Example], steps: int, fold: int, on_step: Callable[[int], None]
    ) -> list[Convolution]:
        rng = np.random.default_rng([self._seed, fold])
        batches = self._batches(examples, rng)
        return fit(batches, self.regimen, self.card.classes, steps, rng, on_step)

    def cross_validate(self, steps: int, on_step: Callable[[int], None]) -> list[Trial]:
        """Every image, as seen by an int8 network that was trained without its group."""
        decoder = Decoder(self.card.classes, self.regimen.plan.stride, self._familiar)
        default = self.default_thresholds
        folds = validation.split([example.group for example in self.examples])
        trials = []
        for number, held_out in enumerate(folds, 1):
            kept = [example for example in self.examples if example.group not in held_out]
            layers = self.fit(kept, max(MIN_STEPS, steps), number, on_step)
            network = Int8Network(self.export(layers, default, {}), threads=1)
            trials += [
                validation.try_out(network, example, self.regimen, decoder, default.min_area_px)
                for example in self.examples
                if example.group in held_out
            ]
            self._say(f"Cross-validation: fold {number} of {len(folds)}")
        return trials

    def export(
        self,
        layers: list[Convolution],
        thresholds: Thresholds,
        scores: dict[str, JsonValue],
        credit: str = "",
    ) -> bytes:
        settings = Settings(
            optics=self._optics,
            plan=self.regimen.plan,
            views=self.regimen.views,
            familiar=self._familiar,
            thresholds=thresholds,
            float_weights=pack_weights(layers),
        )
        about = {
            "settings": settings.model_dump(mode="json"),
            "validation": scores,
            "credit": credit,
        }
        batches = self._batches(self.examples, np.random.default_rng(self._seed))
        samples = [batches.draw()[0] for _ in range(_RANGE_BATCHES)]
        return export_network(layers, samples, self.card.model_copy(update=about))

    def _batches(self, examples: Sequence[Example], rng: np.random.Generator) -> Batches:
        return Batches(examples, self.regimen, self._framer, self.card.classes, rng)


def check_count(images: int) -> None:
    if images > MAX_IMAGES:
        raise InputError(
            f"There are {images} images, and the limit is {MAX_IMAGES}. "
            "Neighbouring frames teach little more than one does, so keep some from every run."
        )


def _check(labelled: LabelledSet) -> None:
    check_count(len(labelled.samples))
    if all(each.role != "clear" for each in labelled.classes):
        raise InputError("No class is clear wood, so nothing could pass. Name one with --clear.")


def _check_taught(examples: list[Example], lessons: list[Mark], classes: list[WoodClass]) -> None:
    if not lessons:
        raise InputError(
            "No defect is labelled, so there is nothing to find. In a mask, a pixel's value "
            "is its line of classes.txt from 0, and 255 means unlabelled."
        )
    clear = [index for index, each in enumerate(classes) if each.role == "clear"]
    inner = (e.truth[..., 0][_inner(e.view.piece)] for e in examples)
    if not any(np.isin(labels, clear).any() for labels in inner):
        raise InputError(
            f"No clear wood is labelled, so nothing could pass. Paint some as {clear[0]} "
            f"(`{classes[clear[0]].name}`); 255 means unlabelled."
        )


def _inner(piece: Mask) -> Mask:
    """Without the rim, which gets labels even where nobody painted any."""
    return clear_of_edge(piece, piece.shape, 2 * RIM_PX + 1)


def _scores(trials: list[Trial], thresholds: Thresholds, course: Course) -> dict[str, JsonValue]:
    if not trials:
        return {"split": "none: there was only one group, so the thresholds are the defaults"}
    total = validation.tally(trials, thresholds.extent, thresholds.strength)
    groups = len({example.group for example in course.examples})
    return {
        "split": f"{min(groups, validation.FOLDS)} folds over {groups} groups, briefly trained",
        "defects": total.labelled,
        "found_f1": round(total.found_f1, 3),
        "named_f1": round(total.named_f1, 3),
    }
