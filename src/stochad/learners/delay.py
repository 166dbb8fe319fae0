"""`delay=`: each row is learned only after some more have been served."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._core.backlog import Backlog
from stochad.data.encoding import Batch
from stochad.data.labels import Labels
from stochad.data.schema import Schema
from stochad.learners.lessons import Lessons
from stochad.learners.predictors.base import Answers, Predictor

Teach = Callable[[Batch, Lessons, int, int], object]


@dataclass
class _Waiting:
    batch: Batch
    lessons: Lessons
    learned: int = 0


class Delay:
    """The rows that are served and not yet learned. The command line keeps one across batches.

    Attributes:
        schema: The learner's once those rows are learned, or None if there have been none.
        labels: The same for its classes.
    """

    def __init__(self, rows: int) -> None:
        self.schema: Schema | None = None
        self.labels: Labels | None = None
        self._backlog = Backlog(rows)
        self._waiting: deque[_Waiting] = deque()

    def play(
        self, predictor: Predictor, batch: Batch, lessons: Lessons, labels: Labels, teach: Teach
    ) -> Answers:
        """Serve a batch, and learn the rows that fall due meanwhile."""
        backlog = self._backlog
        served = backlog.begin(batch.table, batch.extras, batch.given, len(labels))
        if len(batch.table):
            self.schema = batch.schema
            self.labels = labels
            self._waiting.append(_Waiting(batch, replace(lessons, backlog=backlog)))
            if predictor.rounds == 0 and len(predictor.labels):
                predictor.fit(self._waiting[0].batch.arrivals[0])
        try:
            self._learn(backlog.due, teach)
            backlog.catch_up(predictor.loop)
        finally:
            quantiles = predictor.take_quantiles()
        return Answers(*served, [], quantiles)

    def finish(self, teach: Teach) -> None:
        """Learn all the rows that are left."""
        self._learn(MOST_ROUNDS, teach)

    def _learn(self, count: int, teach: Teach) -> None:
        while count and self._waiting:
            first = self._waiting[0]
            stop = min(first.learned + count, len(first.batch.table))
            teach(first.batch, first.lessons, first.learned, stop)
            count -= stop - first.learned
            first.learned = stop
            if stop == len(first.batch.table):
                self._waiting.popleft()


def delay_of(delay: int | Delay) -> Delay | None:
    if isinstance(delay, Delay):
        return delay
    rows = whole_number("delay", delay, 0, MOST_ROUNDS)
    return Delay(rows) if rows else None
