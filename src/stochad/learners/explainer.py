"""Shares a forecast out among a row's columns, for any model.

It walks from a background row to the user's, a column at a time, in a random order and in the
reverse of that, and credits each column with its steps. Those add up exactly. Their mean estimates
the column's Shapley value (Štrumbelj and Kononenko, 2010).
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stochad._base.types import Floats
from stochad._core.base.extras import Extras
from stochad.data.encoding import Batch, encode, source_of
from stochad.data.table import Lines, Matrix, Records
from stochad.learners.predictors.base import Predictor
from stochad.reports.reasons import Reasons

EVALUATIONS = 400  # of the model for one row, or as few more as one walk needs
IMPORTANCE_EVALUATIONS = 4000
MOST_STEPS = 1024  # of a walk; past that, the last columns move together
MOST_WORDS = 100
TEXT = 2  # the place of the text in an entry of `Extras`
WORD = re.compile(r"\w+")


@dataclass
class _Part:
    """A column of the user's: its places in an encoded row, and its words and keys."""

    name: Hashable
    places: list[int]
    entries: list[list[Any]] = field(default_factory=list)


class Explainer:
    """The caller holds the predictor's lock."""

    def __init__(self, predictor: Predictor) -> None:
        predictor.loop.release()
        if not predictor.rounds:
            raise ValueError("there is nothing to explain until a row is learned")
        self._predictor = predictor
        self._schema = schema = predictor.schema
        background = predictor.background
        journal = predictor.loop.journal
        if journal is not None:
            background = predictor.remembered_background()
        if background is None or not len(background):  # it was saved by an earlier release
            background = np.full((1, schema.width), np.nan if schema.grows else 0.0)
        self._background = background
        self._rng = np.random.default_rng(0)

    def explain(self, x: Any, output: int | None) -> Reasons:
        batch = self._predictor.read_row(x, learning=False)
        row = batch.table[0]
        parts = self._parts_of(batch)
        forecasts = self._forecasts(batch.table, batch.extras)[0]
        output = int(forecasts.argmax()) if output is None else output
        walks = min(max(EVALUATIONS // (2 * len(parts) + 2), 1), len(self._background))
        starts, steps = self._walk(self._background[:walks], np.tile(row, (walks, 1)), parts)
        sizes = steps[..., output].mean(axis=0).tolist()
        labels = self._predictor.labels
        return Reasons(
            float(starts[:, output].mean()),
            float(forecasts[output]),
            _largest_first(dict(zip((part.name for part in parts), sizes, strict=True))),
            labels.values[output] if labels.noun == "label" else None,
            _largest_first(self._words(row, batch.extras.of_row(0), output)),
        )

    def importances(self) -> dict[Hashable, float]:
        parts = self._fields()
        background = self._background
        walks = max(IMPORTANCE_EVALUATIONS // (2 * len(parts) + 2), 4)
        ends, starts = background[self._rng.integers(len(background), size=(2, walks))]
        _, steps = self._walk(starts, ends, parts)
        # A step's two directions are averaged first, as in a row's own reasons.
        sizes = (
            np.abs(steps.reshape(2, walks, len(parts), -1).mean(axis=0)).max(axis=2).mean(axis=0)
        )
        found = dict(zip((part.name for part in parts), sizes.tolist(), strict=True))
        # The background has no words, so theirs is the effect that they had while it learned.
        texts = [one.name for one in self._schema.fields if one.has_words]
        for name in texts:
            found[name] += self._predictor.effect_of_words() / len(texts)
        total = sum(found.values())
        return _largest_first(
            {name: size / total if total else 1 / len(found) for name, size in found.items()}
        )

    def _fields(self) -> list[_Part]:
        return [
            _Part(one.name, [one.column, *range(one.first_part, one.first_part + one.length)])
            for one in self._schema.fields
        ]

    def _parts_of(self, batch: Batch) -> list[_Part]:
        parts = {part.name: part for part in self._fields()}
        if not batch.extras.of_row(0):
            return list(parts.values())
        # Each cell is read alone, to see which words and keys are its own.
        given = batch.given.row(0)
        if isinstance(given, dict):
            names = list(given)
            alone: Any = Records([{name: cell} for name, cell in given.items()])
        else:
            names = list(self._schema.keys)
            width = len(given)
            rows = [
                [cell if i == j else None for i in range(width)] for j, cell in enumerate(given)
            ]
            alone = Lines(rows, width)
        extras = encode(batch.schema, alone, learning=False).extras
        for place, name in enumerate(names):
            entries = extras.of_row(place)
            if entries:
                inner = (key for key in parts if source_of(key, [name]) is not None)
                key = name if name in parts else next(inner, name)
                parts.setdefault(key, _Part(name, [])).entries += entries
        return list(parts.values())

    def _walk(self, starts: Floats, ends: Floats, parts: list[_Part]) -> tuple[Floats, Floats]:
        """The forecasts at `starts`, and each part's step, for every walk and then its reverse."""
        count = len(parts)
        turns = self._rng.permuted(np.tile(np.arange(count), (len(starts), 1)), axis=1)
        turns = np.concatenate([turns, count - 1 - turns]) * min(count, MOST_STEPS) // max(count, 1)
        stages = np.arange(min(count, MOST_STEPS) + 1)
        has_moved = turns[:, np.newaxis, :] < stages[:, np.newaxis]  # by walk, stage and part
        owners = np.zeros(self._schema.width, np.intp)
        for number, part in enumerate(parts):
            owners[part.places] = number
        starts, ends = (np.tile(rows, (2, 1))[:, np.newaxis] for rows in (starts, ends))
        table = np.where(has_moved[..., owners], ends, starts).reshape(-1, len(owners))
        extras = Extras()
        for number, part in enumerate(parts):
            for row in np.flatnonzero(has_moved[..., number]).tolist() if part.entries else ():
                extras.put(row, part.entries)
        extras.close(len(table))
        forecasts = self._forecasts(table, extras).reshape(len(turns), len(stages), -1)
        walks = np.arange(len(turns))[:, np.newaxis]
        sharers = np.array([np.bincount(own)[own] for own in turns])
        steps = np.diff(forecasts, axis=1)[walks, turns] / sharers[..., np.newaxis]
        return forecasts[:, 0], steps

    def _words(self, row: Floats, entries: list[list[Any]], output: int) -> dict[str, float]:
        """The same walk over the distinct words of the row's texts, from none to all."""
        texts = [entry[TEXT] for entry in entries if not entry[1]]
        words = list(dict.fromkeys(WORD.findall(" ".join(texts).lower())))[:MOST_WORDS]
        if not words:
            return {}
        extras = Extras()
        absences = [words[count:] for count in range(len(words) + 1)]
        absences += [words[:count] for count in range(len(words) + 1)]
        for place, absent in enumerate(absences):
            extras.put(place, [_without(entry, set(absent)) for entry in entries])
        extras.close(len(absences))
        forecasts = self._forecasts(np.tile(row, (len(absences), 1)), extras)[:, output]
        forwards, backwards = np.diff(forecasts.reshape(2, -1))
        return dict(zip(words, ((forwards - backwards) / 2).tolist(), strict=True))

    def _forecasts(self, table: Floats, extras: Extras) -> Floats:
        predictor = self._predictor
        if predictor.panel.experts and not np.isfinite(table).all():
            raise ValueError("beside your own experts, only rows of numbers can be explained")
        batch = Batch(table, {0: self._schema}, extras, Matrix(table), {})
        return predictor.forecasts_in(predictor.answers(batch, drawing=False))


def _without(entry: list[Any], words: set[str]) -> list[Any]:
    if entry[1]:
        return entry
    text = WORD.sub(lambda word: "" if word[0].lower() in words else word[0], entry[TEXT])
    return [*entry[:TEXT], text, *entry[TEXT + 1 :]]


def _largest_first(sizes: dict[Any, float]) -> dict[Any, float]:
    return dict(sorted(sizes.items(), key=lambda pair: -abs(pair[1])))
