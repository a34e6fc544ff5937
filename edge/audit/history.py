"""Read-only queries on the store, safe beside a running service."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from drivers.errors import InputError
from edge.audit.words import NO_GRADE, RESULTS, grade_of
from edge.inspection.outcome import Result
from edge.store.schema import Record, open_for_reading, row_of, store_path

_BATCH = 2000
"""Rows to a query. A reader that paused inside one would stop the service's log from emptying."""
_CONDITIONS = {
    "seq": "seq = :seq",
    "piece": "piece = :piece",
    "lot": "lot = :lot",
    "since": "+time >= :since",
    "until": "+time < :until",
    "recipe": "recipe = :recipe",
    "result": "result = :result",
    "grade": "lower(:grade) = lower(coalesce(nullif(record ->> 'grade_name', ''),"
    f" iif(result = {Result.REJECT:d}, '{NO_GRADE}', '{RESULTS[Result.NOT_INSPECTED]}')))",
    "defect": "EXISTS (SELECT 1 FROM json_each(record, '$.defects')"
    " WHERE lower(:defect) IN (lower(value ->> 'label'), lower(value ->> 'group')))",
}


@dataclass(frozen=True)
class Filter:
    """Pieces that meet every condition given."""

    seq: int | None = None
    piece: str | None = None
    lot: str | None = None
    since: float | None = None
    until: float | None = None
    """Unix seconds; `until` is exclusive."""
    recipe: str | None = None
    result: int | None = None
    grade: str | None = None
    defect: str | None = None
    """A class or a group."""

    @property
    def is_one_piece(self) -> bool:
        return self.piece is not None or self.seq is not None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def matches(self, record: Record) -> bool:
        """The same test as the query's, for the records that evidence keeps beyond the store."""
        row = row_of(record)
        labels = {d[key].lower() for d in record["defects"] for key in ("label", "group")}
        exact = self.given().keys() & {"seq", "piece", "lot", "recipe", "result"}
        return (
            all(getattr(self, name) == getattr(row, name) for name in exact)
            and (self.since is None or row.time >= self.since)
            and (self.until is None or row.time < self.until)
            and (self.grade is None or self.grade.lower() == grade_of(record).lower())
            and (self.defect is None or self.defect.lower() in labels)
        )

    def __str__(self) -> str:
        words = self.given()
        for name in words.keys() & {"since", "until"}:
            words[name] = f"{datetime.fromtimestamp(words[name]):%Y-%m-%d %H:%M}"
        return ", ".join(f"{name} {value}" for name, value in words.items()) or "all stored pieces"


class History:
    def __init__(self, state_dir: Path) -> None:
        self._path = store_path(state_dir)
        self._db = open_for_reading(state_dir)

    def close(self) -> None:
        self._db.close()

    def texts(self, where: Filter) -> Iterator[str]:
        """Records as they were published, oldest first, up to the newest when the call began."""
        low, high = self._bounds(where)
        query = f"SELECT seq, record {_from(where)} ORDER BY seq LIMIT {_BATCH}"
        while rows := self._rows(query, where, low, high):
            yield from (text for _, text in rows)
            low = rows[-1][0] + 1

    def records(self, where: Filter) -> Iterator[Record]:
        return map(parse, self.texts(where))

    def texts_of(self, seqs: Iterable[int]) -> Iterator[str]:
        """Those that are still stored."""
        query = "SELECT record FROM pieces WHERE seq = :low"
        everything = Filter()
        return (text for seq in seqs for (text,) in self._rows(query, everything, seq, seq))

    def latest_seqs(self, where: Filter, limit: int) -> list[int]:
        """Newest first."""
        query = f"SELECT seq {_from(where)} ORDER BY seq DESC LIMIT {limit:d}"
        return [seq for (seq,) in self._rows(query, where, *self._bounds(where))]

    def _bounds(self, where: Filter) -> tuple[int, int]:
        """A clock can jump, so times give only the range of sequence numbers to look through."""
        query = "SELECT (SELECT min(seq) FROM pieces), (SELECT max(seq) FROM pieces)"
        if (where.since is not None or where.until is not None) and not where.is_one_piece:
            query = (
                "SELECT min(seq), max(seq) FROM pieces INDEXED BY pieces_by_time"
                " WHERE time >= coalesce(:since, -1e99) AND time < coalesce(:until, 1e99)"
            )
        low, high = self._rows(query, where, 0, 0)[0]
        return low or 0, high or -1

    def _rows(self, query: str, where: Filter, low: int, high: int) -> list[Any]:
        try:
            return self._db.execute(query, {**vars(where), "low": low, "high": high}).fetchall()
        except sqlite3.Error as error:
            raise InputError(f"{self._path} cannot be read: {error}.") from error
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!a} is not UTF-8 text.") from error


def parse(text: str) -> Record:
    """Parsing is most of a summary's time, and pydantic's parser takes half as long as `json`."""
    try:
        record: Record = from_json(text, cache_strings="keys")
    except ValueError:  # It refuses the lone surrogates of a file name that is not UTF-8.
        try:
            record = json.loads(text)
        except ValueError:
            raise InputError(f"The store holds a damaged record: {text[:80]!a}.") from None
    return record


def _from(where: Filter) -> str:
    """Without statistics, SQLite might walk a whole lot to find one piece."""
    index = "NOT INDEXED"
    if where.seq is None and (where.piece, where.lot) != (None, None):
        index = f"INDEXED BY pieces_by_{'lot' if where.piece is None else 'piece'}"
    conditions = ["seq BETWEEN :low AND :high", *(_CONDITIONS[name] for name in where.given())]
    return f"FROM pieces {index} WHERE {' AND '.join(conditions)}"
