"""The station against a reference: the share on grade, above, below, and on value."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edge.audit.what_if import matrix
from edge.audit.words import NO_GRADE
from edge.grading import Rules
from edge.inspection.outcome import Piece
from models.evaluation.intervals import Z_95, wilson_interval


@dataclass(frozen=True)
class Judged:
    """One piece's two grades, numbered as in a verdict: 1 is the best, and 0 is below them all."""

    station: int
    reference: int
    rules: Rules
    piece: Piece


def agreement(pieces: Sequence[Judged]) -> dict[str, Any]:
    """`above` means that the station gave the better grade, which a customer would dispute."""
    steps = Counter(_step(piece) for piece in pieces)
    names = Counter(
        (_name(piece.rules, piece.reference), _name(piece.rules, piece.station)) for piece in pieces
    )
    every = {piece.rules.digest: piece.rules for piece in pieces}.values()
    order = dict.fromkeys([*(g.name for rules in every for g in rules.file.grades), NO_GRADE])
    return {
        "pieces": len(pieces),
        "on_grade": share(steps[0], len(pieces)),
        "above": share(steps[1], len(pieces)),
        "below": share(steps[-1], len(pieces)),
        "on_value": _on_value(pieces),
        "grades": {row: {column: names[row, column] for column in order} for row in order},
    }


def share(count: int, total: int) -> dict[str, Any]:
    return {"pieces": count, **_in_percent(count / total, *wilson_interval(count / total, total))}


def in_words(scores: dict[str, Any], reference: str) -> str:
    lines = [f"{scores['pieces']} pieces, with 95% intervals:"]
    for key in ("on_grade", "above", "below", "on_value"):
        score, words = scores[key], "give each grade a `price` to see it"
        if score:
            interval = score["interval_pct"]
            words = f"{score['pct']:5.1f}%"
            words += "  ({:.1f} to {:.1f})".format(*interval) if interval else ""
        lines.append(f"  {key.replace('_', ' '):<9} {words}")
    return "\n".join([*lines, "", matrix(f"{reference} \\ station", scores["grades"])])


def _on_value(pieces: Sequence[Judged]) -> dict[str, Any] | None:
    """The station's total over the reference's, with the ratio estimator's normal interval."""
    station, reference = [], []
    for judged in pieces:
        given = judged.rules.price(judged.station, judged.piece)
        due = judged.rules.price(judged.reference, judged.piece)
        if given is None or due is None:
            return None
        station.append(given)
        reference.append(due)
    if not (total := sum(reference)):
        return None
    ratio, count = sum(station) / total, len(pieces)
    squares = sum((given - ratio * due) ** 2 for given, due in zip(station, reference, strict=True))
    if count < 2 or math.isclose(squares, 0, abs_tol=1e-12):
        # With no spread to go by, an interval of no width would claim too much.
        return {"pct": round(100 * ratio, 2), "interval_pct": None}
    half = Z_95 * math.sqrt(squares * count / (count - 1)) / total
    return _in_percent(ratio, ratio - half, ratio + half)


def _in_percent(value: float, low: float, high: float) -> dict[str, Any]:
    interval = [round(100 * max(0.0, low), 2), round(100 * high, 2)]
    return {"pct": round(100 * value, 2), "interval_pct": interval}


def _step(judged: Judged) -> int:
    station, reference = judged.station or math.inf, judged.reference or math.inf
    return (station < reference) - (station > reference)


def _name(rules: Rules, grade: int) -> str:
    return rules.file.grades[grade - 1].name if grade else NO_GRADE
