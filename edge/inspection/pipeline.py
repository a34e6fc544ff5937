"""Cube, classifier, regions, grade: the steps that the service, `inspect` and `replay` share."""

import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from calibration.bands import BandSet
from calibration.files.images import read_image
from drivers.errors import InputError
from edge.config.station import InspectionSettings
from edge.grading import Rules
from edge.inspection.inspection import Inspection, not_inspected
from edge.inspection.measure import measure
from edge.inspection.outcome import NotInspected, Reason
from edge.inspection.shot import Shot
from models.findings import UNKNOWN, UNKNOWN_NAME, Classifier, Findings, Region, RunOptions
from models.model import Model
from models.projection import BandMismatch
from models.regions import Mask, connected

__all__ = ["Inspection", "Inspector", "not_inspected"]

MIN_SIDE_PX = 16
MAX_DEFECTS = 2000
_MIN_KNOWN_SHARE = 0.25
_RIM_PX = 2
_BLIND_SPOT = np.ones((4, 4), dtype=np.uint8)


class Inspector:
    """One model and one set of rules. Use it from one thread at a time."""

    def __init__(self, model: Model, rules: Rules, settings: InspectionSettings) -> None:
        self.model, self.rules, self.settings = model, rules, settings
        cv2.setNumThreads(1)  # Work is shared out in larger parts than one OpenCV call.
        self._bound: tuple[BandSet, Classifier] | None = None

    def divided(self, pieces: int) -> list["Inspector"]:
        """Inspectors that share our threads. Whole pieces divide better than the steps of one."""
        count = min(self.settings.threads, pieces)
        settings = self.settings.model_copy(update={"threads": self.settings.threads // count})
        return [Inspector(self.model, self.rules, settings) for _ in range(count)]

    def prepare(self, bands: BandSet) -> Classifier:
        """Composes the bands with the model, or raises `BandMismatch`."""
        if self._bound is None or self._bound[0] != bands:
            options = RunOptions(self.settings.grain, self.settings.threads)
            self._bound = bands, self.model.bind(bands, options)
        return self._bound[1]

    def inspect_file(self, path: Path) -> Inspection:
        try:
            cube = read_image(path)
        except InputError as error:
            return self._signed(not_inspected(Reason.UNREADABLE_IMAGE, str(error), str(path)))
        return self.inspect(Shot(cube, path=path))

    def inspect(self, shot: Shot) -> Inspection:
        """A piece that cannot be judged comes back as "not inspected"; it raises nothing."""
        started_s = time.perf_counter()
        if shot.cube.mm_per_px is None:
            shot = replace(shot, cube=replace(shot.cube, mm_per_px=self.settings.mm_per_px))
        findings = None
        try:
            findings = self._classify(shot)
            blind = findings.piece > shot.cube.valid
            findings = _with_blind_spots(findings, blind)
            self._check(findings, int(np.count_nonzero(blind)))
            if shot.capture:
                self._check_in_view(findings.piece)
            inspection = self._grade(shot, findings)
        except NotInspected as refusal:
            inspection = not_inspected(refusal.reason, str(refusal))
        return replace(
            self._signed(inspection),
            shot=shot,
            findings=findings,
            source=str(shot.path or "camera"),
            timings_ms={"inspect": round(1000 * (time.perf_counter() - started_s), 1)},
        )

    def _classify(self, shot: Shot) -> Findings:
        if min(shot.cube.shape) < MIN_SIDE_PX:
            raise NotInspected(Reason.NO_PIECE, f"The picture is under {MIN_SIDE_PX} pixels wide.")
        try:
            return self.prepare(shot.cube.bands).classify(shot.cube)
        except BandMismatch as error:
            raise NotInspected(Reason.WRONG_BANDS, str(error)) from error

    def _check(self, findings: Findings, invalid_px: int) -> None:
        area_px = np.count_nonzero(findings.piece)
        if 100 * area_px < self.settings.min_piece_pct * findings.piece.size:
            raise NotInspected(Reason.NO_PIECE, "There is no piece in the picture.")
        if 100 * invalid_px > self.settings.max_invalid_pct * area_px:
            raise NotInspected(
                Reason.INVALID_PIXELS,
                f"{100 * invalid_px / area_px:.1f}% of the piece was clipped or unlit, and the "
                f"limit is {self.settings.max_invalid_pct:g}%. Look for glare or a shadow.",
            )
        unknown_px = np.count_nonzero(findings.labels == UNKNOWN)
        if area_px - unknown_px < _MIN_KNOWN_SHARE * area_px:
            raise NotInspected(
                Reason.NO_PIECE,
                f"{100 * unknown_px / area_px:.0f}% of what is in the picture is unlike any wood "
                "that the model was taught. The table is empty, or the recipe is for other wood.",
            )
        if len(findings.regions) > MAX_DEFECTS:
            raise NotInspected(
                Reason.UNKNOWN_MATERIAL,
                f"The piece broke up into {len(findings.regions)} defects, and the limit is "
                f"{MAX_DEFECTS}. The recipe does not suit this wood.",
            )

    def _check_in_view(self, piece: Mask) -> None:
        """What lies beyond the picture may hold anything. Image files are taken as framed."""
        rims = {
            "left": piece[:, :_RIM_PX],
            "right": piece[:, -_RIM_PX:],
            "top": piece[:_RIM_PX],
            "bottom": piece[-_RIM_PX:],
        }
        ends = ("left", "right") if self.settings.feed in ("left", "right") else ("top", "bottom")
        allowed = {"none": (), "ends": ends, "any": tuple(rims)}[self.settings.overhang]
        if sides := [side for side, rim in rims.items() if side not in allowed and rim.any()]:
            raise NotInspected(
                Reason.NO_PIECE,
                f"The piece runs out of the picture at the {' and '.join(sides)}. Check where it "
                "stops. To judge larger pieces on what shows, set `overhang` under [inspection].",
            )

    def _grade(self, shot: Shot, findings: Findings) -> Inspection:
        card = self.model.card
        grain = self.settings.grain or findings.grain or card.grain
        piece, defects = measure(findings, card.classes, self.settings, grain, shot.cube.mm_per_px)
        return Inspection(self.rules.grade(defects, piece), defects, piece)

    def _signed(self, inspection: Inspection) -> Inspection:
        return replace(
            inspection,
            classes=self.model.card.classes,
            model=self.model.digest,
            rules=self.rules.digest,
        )


def _with_blind_spots(findings: Findings, blind: Mask) -> Findings:
    """A solid patch that was not measured, such as a glint or a white label, may hide anything."""
    if not blind.any():
        return findings
    solid = cv2.morphologyEx(blind.view(np.uint8), cv2.MORPH_OPEN, _BLIND_SPOT).astype(np.uint8)
    spots = [Region(UNKNOWN_NAME, box, mask, 1.0) for box, mask in connected(solid)]
    return replace(findings, regions=findings.regions + spots)
