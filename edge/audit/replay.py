"""Making a stored piece's record again: from its frames, or from its measurements."""

import json
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibration.files.captures import read_capture
from calibration.store import read_calibration
from drivers.errors import InputError
from edge.config.station import InspectionSettings
from edge.evidence.layout import Kept
from edge.grading import Rules, load_rules
from edge.inspection.inspection import Inspection
from edge.inspection.outcome import Defect, DefectSize, Piece, Reason, Result
from edge.inspection.pipeline import Inspector
from edge.inspection.shot import Shot
from edge.recipes import Recipe
from edge.store.schema import Record
from models.model import Model, load_model

if TYPE_CHECKING:
    from edge.ct.scans import ScanInspector

_SIZE_FIELDS = [field.name for field in fields(DefectSize)]


class Replayer:
    """Inspects kept pieces again, with their own model and rules unless others are given."""

    def __init__(self, model: Model | None = None, rules: Rules | None = None) -> None:
        self._model, self._rules = model, rules
        self._calibration = lru_cache(maxsize=1)(read_calibration)
        self._inspector = lru_cache(maxsize=4)(self._new_inspector)

    def inspect(self, kept: Kept) -> Inspection:
        manifest = kept.manifest
        if not (manifest.original and manifest.model and manifest.rules and manifest.settings):
            raise no_frames(manifest.record)
        model, rules = kept.shared / manifest.model, kept.shared / manifest.rules
        inspector = self._inspector(model, rules, manifest.settings)
        path, stored = kept.folder / manifest.original, manifest.record
        if manifest.calibration is None:
            inspection = inspector.inspect_file(path)
        elif isinstance(inspector, Inspector):
            capture = read_capture(path)
            cube = self._calibration(kept.shared / manifest.calibration).develop(capture)
            shot = Shot(cube, capture, stored["calibration"], drift=stored["drift"])
            inspection = inspector.inspect(shot)
        else:
            raise InputError(f"Piece {stored['piece']!r} is from the camera, but the model is CT.")
        if inspection.grading.reason == Reason.UNREADABLE_IMAGE:
            raise InputError(inspection.grading.explanation)
        return replace(inspection, source=stored["source"])

    def record(self, kept: Kept) -> Record:
        return renewed(kept.manifest.record, self.inspect(kept))

    def _new_inspector(
        self, model_path: Path, rules_path: Path, settings: InspectionSettings
    ) -> "Inspector | ScanInspector":
        model, rules = self._model or load_model(model_path), self._rules or load_rules(rules_path)
        rules.check_classes(model.card.classes)
        return Recipe("", model, rules).inspector(settings)


def renewed(stored: Record, inspection: Inspection) -> Record:
    """Which piece it was, and its times, stay as stored. All else is made anew."""
    again: Record = json.loads(json.dumps(inspection.record()))
    return stored | again | {"timings_ms": stored["timings_ms"]}


def no_frames(record: Record) -> InputError:
    why = "the caps under [evidence] left no room for them"
    if not record["width_px"]:
        why = "no picture was taken"
    return InputError(
        f"Piece {record['piece']!r} (seq {record['seq']}) has no frames: {why}. "
        "`woodscan report` shows its record, and `woodscan replay --rules` grades that again."
    )


def differences(stored: Record, again: Record) -> list[str]:
    """The fields that differ. A later woodscan may word the same decision in another way."""
    return [key for key in stored if key != "explanation" and stored[key] != again.get(key)]


def first_change(name: str, was: Any, now: Any) -> str:
    """In words, where a field that differs does so first."""
    if isinstance(was, dict) and isinstance(now, dict) and was.keys() == now.keys():
        key = next(key for key in was if was[key] != now[key])
        return first_change(f"{name}.{key}", was[key], now[key])
    if name == "defects" and len(was) != len(now):
        return f"`defects` DIFFERS: {len(was)} of them, now {len(now)}"
    if name == "defects":
        index = next(index for index, each in enumerate(was) if each != now[index])
        return first_change(f"defects[{index}]", was[index], now[index])
    return f"`{name}` DIFFERS: {was!r:.200}, now {now!r:.200}"


def piece_of(record: Record) -> Piece:
    return Piece(**record["outline"])


def defects_of(record: Record) -> list[Defect]:
    return [
        Defect(
            label=defect["label"],
            group=defect["group"],
            box_px=defect["box_px"],
            area_px=defect["area_px"],
            confidence=defect["confidence"],
            size=DefectSize(*(defect[name] for name in _SIZE_FIELDS)) if "x_mm" in defect else None,
        )
        for defect in record["defects"]
    ]


def is_measured(record: Record) -> bool:
    """A piece that lacked only a scale was measured, and rules without sizes can grade it."""
    is_whole = record["result"] != Result.NOT_INSPECTED or record["reason"] == Reason.NO_SCALE
    return is_whole and record["outline"] is not None


def regrade(record: Record, rules: Rules) -> Record:
    """The record that other rules would have given. Its measurements suffice."""
    if not is_measured(record):
        return record
    grading = rules.grade(defects_of(record), piece_of(record))
    codes = {"result": int(grading.result), "reason": int(grading.reason)}
    return record | vars(grading) | codes | {"rules": rules.digest}
