"""From a scan to an inspection: what `ct inspect`, the service and `replay` share."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.bands import GREY
from calibration.crew import in_turn
from calibration.cube import Cube
from drivers.errors import InputError
from edge.config.station import InspectionSettings
from edge.ct.measure import Ruler, tenths
from edge.ct.reading import SCAN_SUFFIXES, open_scan
from edge.ct.scan import Scan
from edge.grading import Rules
from edge.inspection.inspection import Inspection, not_inspected
from edge.inspection.outcome import Defect, Grading, NotInspected, Reason, Result
from edge.inspection.pipeline import MAX_DEFECTS
from edge.inspection.shot import Shot
from models.ct.classifier import LabelledSlice, Labels, SliceClassifier
from models.ct.features import grey_picture
from models.ct.log import Log, LogBuilder
from models.ct.outline import BrightGround, NoLog, Plane
from models.ct.pith import locate_pith
from models.ct.section import Section, prepare
from models.findings import Findings
from models.model import Model
from models.regions import find_regions, window

__all__ = ["SCAN_SUFFIXES", "ScanInspector"]

_MOST_CLIPPED = 0.25
"""Of a slice's wood. Knots alone may clip; where sapwood does too, they vanish in it."""


class ScanInspector:
    """One CT model and one set of rules. Use it from one thread at a time."""

    def __init__(self, model: Model, rules: Rules, settings: InspectionSettings) -> None:
        self.model, self.rules, self.settings = model, rules, settings
        self._classifiers = [SliceClassifier(model) for _ in range(settings.threads)]

    def inspect_file(self, path: Path) -> Inspection:
        """A file or a folder. One that cannot be judged is "not inspected"; it raises nothing."""
        try:
            return self.inspect(open_scan(path))[0]
        except (InputError, NotInspected, OSError) as error:
            return self.refusal(path, error)

    def inspect(
        self, scan: Scan, on_labels: Callable[[Labels], None] = lambda _: None
    ) -> tuple[Inspection, Ruler]:
        """`on_labels` gets every slice's labels in turn. Pass what this raises to `refusal`."""
        started_s = time.perf_counter()
        log, hidden = self._read_log(scan, on_labels)
        ruler = Ruler(
            log, scan.mm_per_px or self.settings.mm_per_px, scan.slice_mm or self.settings.slice_mm
        )
        if len(log.knots) > MAX_DEFECTS:
            raise NotInspected(
                Reason.UNKNOWN_MATERIAL,
                f"The log broke up into {len(log.knots)} defects, and the limit is {MAX_DEFECTS}. "
                "The model does not suit this wood.",
            )
        classes, piece = self.model.card.classes, ruler.piece()
        defects: list[Defect] = [ruler.defect(knot, classes) for knot in log.knots]
        grading = self.rules.grade(defects, piece)
        if grading.reason == Reason.NO_SCALE and ruler.is_whole:
            words = "The rules need sizes, and the scan lacks a scale. Set mm_per_px and slice_mm."
            grading = replace(grading, explanation=words)
        if hidden:
            grading = Grading(Result.NOT_INSPECTED, Reason.INVALID_PIXELS, hidden)
        shown = log.examples[log.worst]
        grey = grey_picture(shown.section.density)
        cube = Cube(grey[None], np.ones(grey.shape, bool), GREY, ruler.mm_per_px, scan.simulated)
        inspection = Inspection(
            grading,
            defects,
            piece,
            self._findings(shown),
            Shot(cube, path=scan.path),
            source=str(scan.path),
            timings_ms={"inspect": round(1000 * (time.perf_counter() - started_s), 1)},
            extra={"pith_px": tenths(shown.section.pith_px), "log": ruler.summary()},
        )
        return self._signed(inspection), ruler

    def refusal(self, path: Path, error: Exception) -> Inspection:
        reason = error.reason if isinstance(error, NotInspected) else Reason.UNREADABLE_IMAGE
        pith_px = error.pith_px if isinstance(error, _Photograph) else None
        inspection = not_inspected(reason, str(error), str(path))
        return replace(self._signed(inspection), extra={"pith_px": pith_px, "log": None})

    def _read_log(self, scan: Scan, on_labels: Callable[[Labels], None]) -> tuple[Log, str | None]:
        """The log, and why a part of it cannot be seen, if so. Air at its ends is skipped."""
        builder = LogBuilder(self.model.card.classes, len(scan.names))
        last_wood, hidden = None, None
        slices = zip(scan.slices(), scan.names, strict=True)
        for index, labelled in enumerate(in_turn(_label, self._classifiers, slices)):
            if not isinstance(labelled, LabelledSlice):
                on_labels(labelled)
                continue
            if last_wood is not None and last_wood < index - 1:
                raise NotInspected(
                    Reason.NO_PIECE,
                    f"There is only air in {scan.names[last_wood + 1]}, with wood before and after "
                    "it. The scanner dropped a slice, or the scan holds two logs.",
                )
            last_wood = index
            hidden = hidden or _what_is_hidden(labelled.section, scan.names[index])
            builder.add(index, labelled)
            on_labels(labelled.labels)
        if last_wood is None:
            raise NotInspected(
                Reason.NO_PIECE, f"There is no log in {scan.path}: only air, or the scanner's bed."
            )
        return builder.finish(), hidden

    def _findings(self, shown: LabelledSlice) -> Findings:
        """The pictured slice's own regions, for its overlay."""
        regions = find_regions(
            shown.labels,
            self.model.card.classes,
            lambda _, box, mask: float(shown.certainty[window(box)][mask].mean() / 255),
            min_area_px=round((0.04 * shown.section.outline.radius_px) ** 2),
        )
        return Findings(shown.labels, shown.section.outline.mask, regions)

    def _signed(self, inspection: Inspection) -> Inspection:
        card, digest = self.model.card, self.model.digest
        return replace(inspection, classes=card.classes, model=digest, rules=self.rules.digest)


def _what_is_hidden(section: Section, name: str) -> str | None:
    if section.outline.cut_off:
        return f"The log runs out of the picture in {name}. Scan it with a wider field."
    if (clipped := section.clipped_share) > _MOST_CLIPPED:
        return (
            f"{clipped:.0%} of the log in {name} has the highest grey value, in which knots cannot "
            "show. Export the scan with a wider window, and not as a mask."
        )
    return None


def _label(classifier: SliceClassifier, named: tuple[Plane, str]) -> LabelledSlice | Labels:
    """A slice of air is bare labels."""
    values, name = named
    try:
        return classifier.label(prepare(values))
    except NoLog:
        return np.full(values.shape, classifier.background, np.uint8)
    except BrightGround as error:
        raise _Photograph(f"Cannot use {name}: {error}.", values) from error


class _Photograph(NotInspected):
    """It says nothing of density, though its rings still give the pith."""

    def __init__(self, message: str, values: Plane) -> None:
        super().__init__(Reason.UNREADABLE_IMAGE, message)
        self.pith_px = None
        with suppress(InputError):
            self.pith_px = tenths(locate_pith(values))
