"""When `stochad run --checkpoint` saves."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any, Self

import numpy as np

from stochad import checkpoint
from stochad._base.types import State
from stochad.cli.files.predictions import PredictionsFile
from stochad.cli.resume import Position, SavedRun, extra_of

# However large the learner, saving it takes no more than about this share of the time.
_SAVING_SHARE = 0.1


class Checkpoints:
    """Saves after the first block, then from time to time, and at the end, however it comes."""

    def __init__(
        self,
        path: str | None,
        every: float,
        learner: Any,
        start: SavedRun,
        predictions: PredictionsFile | None,
    ) -> None:
        self._path = path
        self._every = every
        self._learner = learner
        self._run = start
        self._predictions = predictions
        self._is_unsaved = False
        self._due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._save()

    def begin_block(self, is_unfinished: bool) -> None:
        """Until the block ends the learner is ahead of the totals, and must not be saved."""
        if is_unfinished and self._path is not None and self._run.position.lines:
            content = b"".join(checkpoint.parts_of(self._learner, extra_of(self._run)))
            self._run = replace(self._run, fallback=np.frombuffer(content, np.uint8))
        self._is_unsaved = False

    def end_block(self, position: Position, scores: State) -> None:
        if self._predictions:
            position = replace(position, predictions=self._predictions.mark())
        self._run = replace(self._run, position=position, scores=scores)
        self._is_unsaved = True
        if time.monotonic() >= self._due:
            self._save()

    def _save(self) -> None:
        if not self._is_unsaved or self._path is None:
            return
        self._is_unsaved = False
        began = time.monotonic()
        # The predictions reach the disk first, so a checkpoint is never ahead of them.
        if self._predictions:
            self._predictions.sync()
        checkpoint.save(self._learner, self._path, extra_of(self._run))
        pause = (time.monotonic() - began) / _SAVING_SHARE
        self._due = began
        if self._every:  # at 0, every block is saved however long that takes
            self._due += max(self._every, pause)
