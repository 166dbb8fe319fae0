"""How far a run has got, and the checkpoint that holds that beside the learner."""

from __future__ import annotations

import argparse
import dataclasses
import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from stochad import checkpoint
from stochad._base.checks import whole_number
from stochad._base.saved import saved_array
from stochad._base.types import State
from stochad.cli.files.cells import is_number
from stochad.cli.files.layout import Layout
from stochad.cli.files.lines import FileError, Lines
from stochad.cli.files.predictions import PredictionsFile
from stochad.cli.totals import Totals

if TYPE_CHECKING:
    from stochad.cli.tasks import Task

# Every other option can change what was learned, so a resumed run must repeat it.
_FREE_OPTIONS = {
    "alpha",
    "checkpoint",
    "command",
    "encoding",
    "every",
    "file",
    "json",
    "plot",
    "save",
    "skip_unlabelled",
    "threads",
    "version",
}
# However large the learner, saving it takes no more than about this share of the time.
_SAVING_SHARE = 0.1


@dataclass(frozen=True)
class Position:
    """The state of a run between two batches.

    Attributes:
        lines: The input lines consumed.
        digest: Their fingerprint.
        predictions: The predictions file's mark, if there is one.
    """

    totals: Totals = field(default_factory=Totals)
    lines: int = 0
    digest: str = ""
    predictions: list[Any] | None = None


@dataclass(frozen=True)
class SavedRun:
    """What `stochad run` stores beside the learner.

    Attributes:
        settings: The options that decide the result.
        kinds: How each feature was read, by name, for `stochad predict`.
        scores: The task's state, or nothing if no scores were kept.
        files: The fingerprints of the latest whole files that it learned before this one.
        fallback: If the last line had no end, and so may grow, the checkpoint from before it.
    """

    settings: dict[str, Any]
    layout: Layout
    kinds: dict[str, str]
    position: Position
    scores: State
    files: list[str]
    fallback: NDArray[np.uint8] | None = None

    @classmethod
    def of(cls, task: Task, position: Position, files: list[str]) -> SavedRun:
        source = task.source
        kinds = {source.layout.names[c.index]: source.kind(c.index) for c in task.features}
        return cls(_settings(task.args), source.layout, kinds, position, task.state(), files)

    def check_settings(self, args: argparse.Namespace) -> None:
        for name, now in _settings(args).items():
            then = self.settings.get(name)
            if then != now and not self._mends(name, then, now):
                raise FileError(
                    args.checkpoint,
                    f"this checkpoint was made with {_spelt(name, then)}, and now there is "
                    f"{_spelt(name, now)}; repeat its settings, or name another checkpoint",
                )

    def _mends(self, name: str, then: Any, now: Any) -> bool:
        """Whether the change is one that an error advises, and that only lets more rows be read."""
        if name in ("missing", "text"):
            return set(then) <= set(now) and not (
                name == "missing" and any(map(is_number, set(now) - set(then)))
            )
        return (name, then) == ("similar_labels", "refuse") or (
            name == "decimal" and self.layout.decimal is None
        )

    def skip_learned_lines(self, lines: Lines, path: str) -> None:
        lines.skip_to(self.position.lines)
        if lines.digest() != self.position.digest:
            raise FileError(
                path,
                f"this checkpoint is of a different file: {lines.name} does not begin with the "
                f"{self.position.lines:,} lines that it learned. Rows may only be appended; "
                "name another checkpoint to start again",
            )


class Checkpoints:
    """Saves after the first batch, then from time to time, and at the end, however it comes."""

    def __init__(
        self, task: Task, learner: Any, predictions: PredictionsFile | None, start: Position
    ) -> None:
        self._task = task
        self._learner = learner
        self._predictions = predictions
        self._position, self._is_unsaved = start, False
        self._fallback: NDArray[np.uint8] | None = None
        self._due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._save()

    def begin_batch(self) -> None:
        """Until the batch ends the learner is ahead of the totals, and must not be saved."""
        unfinished = self._task.source.lines.took_unfinished_line()
        if unfinished and self._task.args.checkpoint is not None and self._position.lines:
            content = checkpoint.content_of(self._learner, _extra(self._run()))
            self._fallback = np.frombuffer(content, np.uint8)
        self._is_unsaved = False

    def end_batch(self, totals: Totals) -> None:
        if self._task.args.checkpoint is not None:
            lines = self._task.source.lines
            mark = self._predictions.mark() if self._predictions else None
            self._position = Position(totals, lines.count, lines.digest(), mark)
            self._is_unsaved = True
            if time.monotonic() >= self._due:
                self._save()

    def _run(self) -> SavedRun:
        return replace(SavedRun.of(self._task, self._position, []), fallback=self._fallback)

    def _save(self) -> None:
        if not self._is_unsaved:
            return
        args, began, self._is_unsaved = self._task.args, time.monotonic(), False
        # The predictions reach the disk first, so a checkpoint is never ahead of them.
        if self._predictions:
            self._predictions.sync()
        save(self._learner, args.checkpoint, self._run())
        pause = (time.monotonic() - began) / _SAVING_SHARE
        self._due = began + (args.every and max(args.every, pause))


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    settings = {name: value for name, value in vars(args).items() if name not in _FREE_OPTIONS}
    return settings | {"predictions": args.predictions is not None}


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Holds `path` against other runs, by a hidden file beside it."""
    from filelock import FileLock, Timeout

    folder, name = os.path.split(os.path.realpath(path))
    try:
        lock = FileLock(os.path.join(folder, f".{name[:100]}.lock")).acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(errno.EAGAIN, "another run is writing it", path) from None
    with lock:
        yield


def save(learner: Any, path: str, run: SavedRun | None) -> None:
    checkpoint.save(learner, path, None if run is None else _extra(run))


def _extra(run: SavedRun) -> State:
    return {"run": dataclasses.asdict(run)}


def resumed(learner: Any, saved: SavedRun, lines: Lines, path: str) -> tuple[Any, SavedRun]:
    """Take the lines already learned. If the last has since grown, go back to before it."""
    if saved.fallback is not None:
        earlier, extra = checkpoint.from_content(saved.fallback.tobytes(), {})
        before = _restored((extra or {})["run"], earlier.rounds)
        before.skip_learned_lines(lines, path)
        if lines.digest(saved.position.lines - lines.count) != saved.position.digest:
            return earlier, before
    saved.skip_learned_lines(lines, path)
    return learner, saved


def load(path: str) -> tuple[Any, SavedRun | None]:
    """The learner, and the run if `stochad run` saved it."""
    learner, extra = checkpoint.load_with_extra(path)
    if not extra or "run" not in extra:
        return learner, None
    try:
        return learner, _restored(extra["run"], learner.rounds)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FileError(path, f"its record of the run is not valid ({error!r})") from None


def _restored(state: State, rounds: int) -> SavedRun:
    position, totals = state["position"], state["position"]["totals"]
    totals = Totals(
        whole_number("rounds", totals["rounds"], 0, rounds),
        float(totals["loss"]),
        float(totals["expected_loss"]),
        saved_array(totals, "marked", None, 3, finite=False),
    )
    lines = whole_number("lines", position["lines"], totals.rounds)
    return SavedRun(
        dict(state["settings"]),
        Layout(**state["layout"]),
        dict(state["kinds"]),
        Position(totals, lines, position["digest"], position["predictions"]),
        dict(state["scores"]),
        list(state["files"]),
        state["fallback"],
    )


def _spelt(name: str, value: Any) -> str:
    option = "--" + name.replace("_", "-")
    if value is None or value is False or value == []:
        return f"no {option}"
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return option if value is True else f"{option} {value}"
