"""Rules ready to grade: a piece gets the first grade that takes all of its defects."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from calibration.files.atomic import digest
from calibration.files.toml_file import read_toml
from drivers.errors import InputError
from edge.grading.limits import Breach, Check, NoScale, extent, name_defect
from edge.grading.schema import Grade, RulesFile, plain
from edge.inspection.outcome import Defect, Grading, Piece, Reason, Result
from models.card import WoodClass
from models.findings import UNKNOWN_NAME

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.toml"))}
MAX_FILE_BYTES = 1_000_000

Kinds = dict[tuple[str, str], list[int]]
"""The indices of a piece's defects, by their class and group."""


class Rules:
    def __init__(self, file: RulesFile, content: bytes) -> None:
        self.file = file
        self.content = content
        self.name = file.name
        self.digest = digest(content)
        self._sets = {plain(name): members for name, members in file.sets.items()}
        self._taken = [self._expand(grade.names()) for grade in file.grades]
        self._checks = [
            [(self._expand(limit.classes), Check(limit, file.units)) for limit in grade.limits]
            for grade in file.grades
        ]

    def grade(self, defects: Sequence[Defect], piece: Piece) -> Grading:
        try:
            return self._grade(defects, piece)
        except NoScale:
            return Grading(
                Result.NOT_INSPECTED,
                Reason.NO_SCALE,
                f"The rules `{self.name}` need sizes, but the picture has no scale. Set mm_per_px.",
            )

    def breaches(self, defects: Sequence[Defect], piece: Piece) -> Iterator[Breach | None]:
        """Why the piece misses each grade in turn, ending with None at the one that it meets."""
        kinds: Kinds = {}
        for index, defect in enumerate(defects):
            kinds.setdefault((plain(defect.label), plain(defect.group)), []).append(index)
        for grade in range(len(self.file.grades)):
            yield (breach := self._breach(grade, defects, kinds, piece))
            if breach is None:
                return

    def price(self, grade: int, piece: Piece) -> float | None:
        """The value of `piece` at a grade, where 0 is below them all. None without prices."""
        prices = [self.file.reject_price, *(entry.price for entry in self.file.grades)]
        price = prices[grade]
        if price is None or prices[1] is None:
            return None
        return round(price * extent(piece, self.file.price_per), 4)

    def describe(self, grade: Grade) -> list[str]:
        """What a grade takes, a clause a line."""
        free = [f"{', '.join(grade.allow)}: allowed"] if grade.allow else []
        return [Check(limit, self.file.units).describe() for limit in grade.limits] + free

    def check_classes(self, classes: Sequence[WoodClass]) -> list[str]:
        """Refuse rules with a limit that could never apply, and note what no grade takes."""
        defects = [entry for entry in classes if entry.role == "defect"]
        known = {plain(name) for entry in defects for name in (entry.name, entry.group)}
        known.add(UNKNOWN_NAME)
        for name in (name for grade in self.file.grades for name in grade.names()):
            if plain(name) not in known and plain(name) not in self._sets:
                raise InputError(
                    f"The rules `{self.name}` name `{name}`, but the model finds only "
                    f"{', '.join(sorted(known))}. Correct the name or, if it is another "
                    "model's class, put it in one of the [sets]."
                )
        for name in sorted(self._expand(self.file.sets) - known):
            if near := difflib.get_close_matches(name, known, n=1, cutoff=0.85):
                raise InputError(
                    f"The rules `{self.name}` have `{name}` in a set, where the model has "
                    f"`{near[0]}`. Correct the name."
                )
        left = [e.name for e in defects if not self._mentions(e.name, e.group)]
        return [f"No grade takes {', '.join(left)}: any one rejects the piece."] if left else []

    def _mentions(self, label: str, group: str) -> bool:
        return any(plain(label) in taken or plain(group) in taken for taken in self._taken)

    def _expand(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(
            plain(member) for name in names for member in self._sets.get(plain(name), [name])
        )

    def _grade(self, defects: Sequence[Defect], piece: Piece) -> Grading:
        grades, missed = self.file.grades, list(filter(None, self.breaches(defects, piece)))
        number = len(missed) + 1 if len(missed) < len(grades) else 0
        deciding = missed[-1].defect if missed else None
        name = grades[number - 1].name if number else ""
        result, reason = Result.PASS, Reason.NONE
        if not number or grades[number - 1].result == "reject":
            unknown = deciding is not None and defects[deciding].label == UNKNOWN_NAME
            result, reason = Result.REJECT, Reason.UNKNOWN_MATERIAL if unknown else Reason.DEFECT
        verdict = f"Grade {name}" if name not in ("", "pass") else name.capitalize() or "Reject"
        why = "every defect is within its limits" if defects else "no defects"
        if missed:
            verdict += f", not {grades[len(missed) - 1].name}" if len(grades) > 1 else ""
            why = missed[-1].words
        price = self.price(number, piece)
        return Grading(result, reason, f"{verdict}: {why}.", number, name, price, deciding)

    def _breach(
        self, grade: int, defects: Sequence[Defect], kinds: Kinds, piece: Piece
    ) -> Breach | None:
        taken = self._taken[grade]
        refused = [i for kind, found in kinds.items() if taken.isdisjoint(kind) for i in found]
        if refused:
            worst = max(
                refused, key=lambda i: (defects[i].label == UNKNOWN_NAME, defects[i].area_px)
            )
            why = f"is of a class that {self.file.grades[grade].name} does not allow"
            if defects[worst].label == UNKNOWN_NAME:
                why = "is unlike anything that the model was taught"
            elif not self._mentions(defects[worst].label, defects[worst].group):
                why = "is of a class that the rules do not allow"
            return Breach(worst, f"{name_defect(defects, worst)} {why}")
        for classes, check in self._checks[grade]:
            named = [i for kind, found in kinds.items() if classes & set(kind) for i in found]
            if breach := check.breach(defects, sorted(named), piece):
                return breach
        return None


def load_rules(source: Path | str) -> Rules:
    """The rules in a file, or the shipped rules of that name."""
    path = SHIPPED.get(str(source).lower(), Path(source))
    if not path.is_file():
        raise InputError(
            f"There are no rules at {source}. Give a TOML file, or one of: {', '.join(SHIPPED)}."
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for a rules file, which may have 1 MB.")
    content = path.read_bytes()
    return Rules(read_toml(path, RulesFile, content), content)
