"""A station's stored pieces together with their evidence."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from drivers.errors import InputError
from edge.audit.history import Filter, History, parse
from edge.audit.summary import summarise
from edge.audit.words import printable
from edge.cli.terminal import say
from edge.config.station import StationConfig
from edge.evidence.layout import Kept, Layout
from edge.evidence.pins import pinned_pieces
from edge.store.schema import Record, store_path

if TYPE_CHECKING:
    from edge.grading import Rules

_MOST_NAMESAKES = 6


class Trail:
    """Pinned pieces are found here even after the store has dropped their records."""

    def __init__(self, config: StationConfig) -> None:
        self.config = config
        self.layout = Layout(config.station.state_dir)
        self._rules: dict[str, Rules] = {}

    @cached_property
    def history(self) -> History:
        return History(self.config.station.state_dir)

    def find(self, where: Filter) -> Record:
        """The latest piece that matches."""
        found = {record["seq"]: record for record in self.pinned(where)}
        if not found or store_path(self.config.station.state_dir).exists():
            seqs = self.history.latest_seqs(where, _MOST_NAMESAKES)
            found |= {each["seq"]: each for each in map(parse, self.history.texts_of(seqs))}
        if not found:
            raise nothing_matches(where)
        latest, *earlier = sorted(found, reverse=True)
        if earlier:
            others = ", ".join(map(str, earlier))
            say(f"The id repeats. This is the latest, seq {latest}; --seq gives {others}.")
        return found[latest]

    def texts(self, where: Filter, limit: int | None) -> Iterator[str]:
        """The latest `limit` records as JSON, oldest first. An unknown piece is an error."""
        seqs = self.history.latest_seqs(where, limit + 1) if limit else []
        if limit and len(seqs) > limit:
            say(f"These are the latest {limit}. --limit gives more.")
        texts = self.history.texts_of(seqs[:limit][::-1]) if limit else self.history.texts(where)
        if (first := next(texts, None)) is not None:
            return chain([first], texts)
        if where.is_one_piece:
            return iter([json.dumps(self.find(where))])
        say(str(nothing_matches(where)))
        return texts

    def summary(self, where: Filter) -> Record:
        summary = summarise(self.history.records(where))
        if not summary["pieces"]:
            raise nothing_matches(where)
        return summary

    def pinned(self, where: Filter) -> list[Record]:
        records = (kept.manifest.record for kept in pinned_pieces(self.layout))
        return list(filter(where.matches, records))

    def kept(self, where: Filter) -> Iterator[Kept]:
        """The matching pieces that have their frames, oldest first."""
        layout = self.layout
        folders = layout.folders(layout.frames, layout.pinned)
        for record_id in dict.fromkeys(folder.name for folder in folders):
            kept = layout.find(record_id)
            if kept and kept.manifest.original and where.matches(kept.manifest.record):
                yield kept

    def rules_of(self, record: Record) -> "Rules | None":
        """The rules that graded a piece, as they were then."""
        from edge.grading import load_rules

        name = record["rules"]
        if name and name not in self._rules:
            path = self.layout.rules_path(name)
            for candidate in (path, self.layout.pinned / record["id"] / path.name):
                if candidate.exists():
                    self._rules[name] = load_rules(candidate)
        return self._rules.get(name)


def nothing_matches(where: Filter) -> InputError:
    return InputError(
        f"No stored piece matches: {printable(where)}. `woodscan history` lists the latest."
    )
