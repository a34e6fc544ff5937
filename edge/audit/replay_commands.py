"""What `woodscan replay` does: verify pieces, try a change on them, or score them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from calibration.files.atomic import write_atomically
from drivers.errors import InputError
from edge.audit import agreement, grader, what_if
from edge.audit.history import Filter
from edge.audit.replay import Replayer, differences, first_change, no_frames, piece_of, regrade
from edge.audit.trail import Trail, nothing_matches
from edge.audit.words import RESULTS, printable
from edge.cli.terminal import say
from edge.evidence.layout import Kept
from edge.grading import Rules, load_rules
from edge.grading.limits import NoScale
from edge.inspection.outcome import Result
from edge.recipes import load_recipe
from edge.store.schema import Record
from models.model import Model, load_model


@dataclass(frozen=True)
class Output:
    as_json: bool
    path: Path | None

    def result(self, values: Record, words: str) -> None:
        print(json.dumps(values) if self.as_json else words, flush=True)
        if self.path:
            write_atomically(self.path, f"{json.dumps(values)}\n".encode())


class Trial:
    """A piece's record under another model, other rules, both or neither."""

    def __init__(
        self, trail: Trail, recipe: str | None, model: Path | None, rules: str | None
    ) -> None:
        self._trail = trail
        self.model: Model | None = load_model(model) if model else None
        self.rules: Rules | None = load_rules(rules) if rules else None
        if recipe:
            named = load_recipe(trail.config.station.recipes_dir, recipe)
            self.model, self.rules = self.model or named.model, self.rules or named.rules
        self.replayer = Replayer(self.model, self.rules)
        self._checked: set[str] = set()

    def again(self, record: Record) -> Record | None:
        """None where another model needs frames that were not kept."""
        if self.model and self.model.digest != record["model"]:
            kept = self._trail.layout.find(record["id"])
            return self.replayer.record(kept) if kept and kept.manifest.original else None
        if self.rules is None:
            return record
        self._check_names(self.rules, record["model"])
        return regrade(record, self.rules)

    def judge(self, record: Record) -> tuple[Record, Rules] | None:
        rules = self.rules or self._trail.rules_of(record)
        if rules is None:
            raise InputError(f"The rules that graded seq {record['seq']} are gone. Give --rules.")
        again = self.again(record)
        return (again, rules) if again else None

    def _check_names(self, rules: Rules, model: str | None) -> None:
        """A draft with a misspelt class is refused here as it would be on the line."""
        if model and model not in self._checked:
            self._checked.add(model)
            if (path := self._trail.layout.model_path(model)).exists():
                for note in rules.check_classes(load_model(path).card.classes):
                    say(note)


def verify(trail: Trail, where: Filter, output: Output) -> bool:
    """Inspect kept pieces again, and tell whether each gave its stored record."""
    replayer, count, failed = Replayer(), 0, 0
    lines = []
    for kept in _to_verify(trail, where):
        stored = kept.manifest.record
        name = printable(f"{stored['piece']} (seq {stored['seq']})")
        try:
            again = replayer.record(kept)
        except InputError as error:
            if where.is_one_piece:
                raise
            if kept.folder.exists():  # Otherwise the service has just dropped it, under a cap.
                count, failed = count + 1, failed + 1
                say(f"{name}: cannot be replayed. {error}")
            continue
        changed = differences(stored, again)
        count, failed = count + 1, failed + bool(changed)
        lines += [f"{json.dumps(again)}\n"] if output.path else []
        same = printable(f"{name}: the same, {RESULTS[again['result']]}. {again['explanation']}")
        if output.as_json or not changed:
            print(json.dumps(again) if output.as_json else same, flush=True)
        for key in changed:
            say(f"{name}: {first_change(key, stored[key], again.get(key))}")
    if not count:
        raise InputError(f"No piece with kept frames matches: {printable(where)}.")
    if output.path:
        write_atomically(output.path, "".join(lines).encode())
    if not where.is_one_piece:
        say(f"{count - failed} of {count} kept pieces gave the same record again.")
    return not failed


def _to_verify(trail: Trail, where: Filter) -> Iterator[Kept]:
    if not where.is_one_piece:
        yield from trail.kept(where)
        return
    record = trail.find(where)
    if (kept := trail.layout.find(record["id"])) is None:
        raise no_frames(record)
    if changed := differences(record, kept.manifest.record):
        raise InputError(
            f"The store and {kept.folder} hold different records of this piece: "
            f"`{changed[0]}` was altered in one of them."
        )
    yield kept


def try_change(trail: Trail, where: Filter, trial: Trial, output: Output) -> None:
    if where.is_one_piece:
        record = trail.find(where)
        if (again := trial.again(record)) is None:
            raise no_frames(record)
        words = f"Stored: {record['explanation']}", f"Trial:  {again['explanation']}"
        output.result(again, "\n".join(map(printable, words)))
        return
    without_frames = 0

    def pairs() -> Iterator[tuple[Record, Record]]:
        nonlocal without_frames
        for record in trail.history.records(where):
            again = trial.again(record) if record["width_px"] else record
            without_frames += again is None
            if again:
                yield _priced(record, trial.rules), again

    shift = what_if.compare(pairs())
    if not shift["pieces"]:
        if without_frames:
            raise InputError(f"None of the {without_frames} pieces kept the frames for a model.")
        raise nothing_matches(where)
    if without_frames:
        say(
            f"{without_frames} pieces kept no frames, and are left out. Rejects are kept before "
            "passes, so the rest may not be typical."
        )
    output.result(shift | {"without_frames": without_frames}, what_if.in_words(shift))


def _priced(record: Record, draft: Rules | None) -> Record:
    """Where the stored rules had no prices, a grade is worth what its namesake is in the draft."""
    if draft and record["price"] is None and record["result"] != Result.NOT_INSPECTED:
        with suppress(ValueError, NoScale):
            grade = ["", *(grade.name for grade in draft.file.grades)].index(record["grade_name"])
            return record | {"price": draft.price(grade, piece_of(record))}
    return record


def score(trail: Trail, where: Filter, trial: Trial, calls: Path, output: Output) -> None:
    scores = grader.against_grader(calls, trail.history, where, trial.judge)
    for note in grader.notes(scores["left_out"], scores["repeated"]):
        say(note)
    words = agreement.in_words(scores, "grader") + grader.disputes_in_words(scores["disputed"])
    output.result(scores, words)
