"""A model's scores on a labelled set, in int8 and in float."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from calibration.crew import in_turn
from models.card import Grain
from models.evaluation.defects import Pairing, Tally, marks_of, pair_up
from models.evaluation.pixels import PixelConfusion
from models.findings import Classifier, Findings, RunOptions
from models.model import Model
from models.sets import LabelledSet, Sample

MISSED, FALSE_ALARM = "(missed)", "(nothing)"
_ENOUGH_DEFECTS = 100
_THREADS = 2


@dataclass
class Scores:
    pixels: PixelConfusion
    pairings: list[tuple[Sample, Pairing]] = field(default_factory=list)

    @property
    def tally(self) -> Tally:
        return Tally.of([pairing for _, pairing in self.pairings])

    def passed_as_clear(self) -> tuple[list[str], int]:
        """The images that have defects and in which none is reported, and how many have defects."""
        flawed = {sample.name for sample, each in self.pairings if each.mark}
        flagged = {sample.name for sample, each in self.pairings if each.region}
        return sorted(flawed - flagged), len(flawed)

    def defect_confusion(self) -> Counter[tuple[str, str]]:
        """Counts by true and given name, with `FALSE_ALARM` or `MISSED` for a missing side."""
        spelling = {each.name.casefold(): each.name for each in self.pixels.classes}
        return Counter(
            (
                each.mark.label if each.mark else FALSE_ALARM,
                spelling[each.region.label.casefold()] if each.region else MISSED,
            )
            for _, each in self.pairings
        )

    def headline(self) -> dict[str, float]:
        tally = self.tally
        scores = {
            "found_f1": tally.found_f1,
            "named_f1": tally.named_f1,
            "precision": tally.precision,
            "recall": tally.recall,
            "defect_iou": self.pixels.defect_iou,
            "pixel_accuracy": self.pixels.accuracy,
        }
        return {name: round(value, 4) for name, value in scores.items()}


@dataclass(frozen=True)
class Assessment:
    model: Model
    images: int
    taught_images: int | None
    """How many of them the model was trained on; None if it does not remember."""
    simulated: bool
    from_boxes: bool
    """Then pixels are scored against ellipses, which is only a rough guide."""
    int8: Scores
    reference: Scores
    """The same model in float."""
    agreement: float
    """The share of the pieces' pixels that int8 and float label alike."""

    def cautions(self) -> list[str]:
        """What a reader must know before trusting the scores."""
        counts = Counter(each.mark.label for _, each in self.int8.pairings if each.mark)
        labelled = {name.casefold() for name in counts}
        taught = [each.name for each in self.model.card.classes if each.role == "defect"]
        known = {name.casefold() for name in taught}
        notes = []
        if self.taught_images:
            notes.append(
                f"The model was taught on {self.taught_images} of these {self.images} images, so "
                "the scores flatter it. Score it on pieces from other logs or runs."
            )
        if counts.total() < _ENOUGH_DEFECTS:
            notes.append(
                f"The set has only {counts.total()} defects, so these scores are rough. "
                f"It takes about {_ENOUGH_DEFECTS} to know an F1 near 0.9 within 0.05."
            )
        if strangers := [name for name in counts if name.casefold() not in known]:
            notes.append(
                f"The model has no class `{'`, `'.join(strangers)}`, so those defects can be found "
                f"but not named. Its defects are {', '.join(taught)}."
            )
        if absent := [name for name in taught if name.casefold() not in labelled]:
            notes.append(f"Not in this set, and so not tested: {', '.join(absent)}.")
        return notes

    def summary(self) -> dict[str, Any]:
        """Everything but the pictures, as JSON holds it."""
        pixels, confusion = self.int8.pixels, self.int8.defect_confusion()
        classes = {}
        for index, each in enumerate(pixels.classes):
            labelled = {given: n for (true, given), n in confusion.items() if true == each.name}
            right, true_px = pixels.counts[index, index], pixels.counts[index].sum()
            if true_px or labelled or pixels.counts[:, index].any():
                classes[each.name] = {
                    "role": each.role,
                    "labelled": sum(labelled.values()),
                    "found": sum(labelled.values()) - labelled.get(MISSED, 0),
                    "named": labelled.get(each.name, 0),
                    "false_alarms": confusion[FALSE_ALARM, each.name],
                    "pixels": int(true_px),
                    "pixel_recall": round(float(right / true_px), 4) if true_px else None,
                    "pixel_iou": round(float(pixels.iou[index]), 4) if true_px else None,
                }
        return {
            "model": self.model.digest,
            "images": self.images,
            "taught_images": self.taught_images,
            "simulated": self.simulated,
            **self.int8.headline(),
            "float": self.reference.headline(),
            "int8_float_agreement": round(self.agreement, 5),
            "cautions": self.cautions(),
            "classes": classes,
            "defect_confusion": [[*names, count] for names, count in sorted(confusion.items())],
            "pixel_confusion": {
                "classes": [each.name for each in pixels.classes],
                "counts": pixels.counts.tolist(),
            },
        }


def assess(
    model: Model,
    labelled: LabelledSet,
    grain: Grain | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Assessment:
    """A class that the model knows has the role that the model gives it."""
    both_ways = [RunOptions(grain, float_reference=exact) for exact in (False, True)]
    crew = [[model.bind(labelled.bands, way) for way in both_ways] for _ in range(_THREADS)]
    known = {each.name.casefold(): each for each in model.card.classes}
    classes = [
        known.get(each.name.casefold(), each).model_copy(update={"name": each.name})
        for each in labelled.classes
    ]
    scores = [Scores(PixelConfusion(classes, model.card.classes)) for _ in both_ways]
    differing = compared = 0
    simulated, count = model.card.simulated, len(labelled.samples)
    results = in_turn(_classify, crew, labelled.samples)
    for number, (sample, findings, is_simulated) in enumerate(results, 1):
        mask = sample.mask()
        marks = marks_of(sample, mask, classes)
        for each, found in zip(scores, findings, strict=True):
            each.pixels.add(mask, found.labels)
            each.pairings += [(sample, pairing) for pairing in pair_up(marks, found.regions)]
        differing += int(((findings[0].labels != findings[1].labels) & findings[0].piece).sum())
        compared += int(findings[0].piece.sum())
        simulated |= is_simulated
        if number % 25 == 0 or number == count:
            progress(f"Scored {number} of {count} images")
    from_boxes = any(sample.boxes is not None for sample in labelled.samples)
    agreement = 1 - differing / max(compared, 1)
    seen = set(model.card.taught_on or ())
    taught = sum(sample.digest in seen for sample in labelled.samples) if seen else None
    return Assessment(model, count, taught, simulated, from_boxes, scores[0], scores[1], agreement)


def _classify(classifiers: list[Classifier], sample: Sample) -> tuple[Sample, list[Findings], bool]:
    cube = sample.cube()
    return sample, [each.classify(cube) for each in classifiers], cube.simulated
