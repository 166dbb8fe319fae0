"""How far a run has got, and the checkpoint that holds that beside the learner."""

from __future__ import annotations

import dataclasses
import math
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stochad import checkpoint
from stochad._base.checks import whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.saved import saved_array
from stochad._base.types import State
from stochad.checkpoint.migrations.converted import MARK
from stochad.cli.files.layout import Layout
from stochad.cli.files.reader import FileError, Reader
from stochad.cli.job import is_given, spelt
from stochad.cli.source import Source
from stochad.data.fields import shape_of
from stochad.reports.totals import Totals

FILES_KEPT = 1000


@dataclass(frozen=True)
class Position:
    """The state of a run between two blocks.

    Attributes:
        lines: The input lines consumed.
        digest: Their fingerprint.
        predictions: The predictions file's mark, if there is one.
    """

    totals: Totals = field(default_factory=Totals)
    lines: int = 0
    digest: str = ""
    predictions: list[Any] | None = None

    def reached(self, reader: Reader) -> bool:
        """Read the lines that were learned, and say whether they are the same."""
        if not self.digest.startswith(MARK):
            reader.skip_to(self.lines)
            return reader.digest() == self.digest
        digest, line = reader.old_digest(self.lines)
        reader.skip_to(line)
        return digest == self.digest


@dataclass(frozen=True)
class SavedRun:
    """What `stochad run` stores beside the learner.

    Attributes:
        settings: The options that decide the result.
        layout: That of a delimited file.
        scores: The task's state, or nothing if no scores were kept.
        files: The lines and fingerprint of each of the latest files that it learned before this.
        fallback: If the last line had no end, and so may grow, the checkpoint from before it.
    """

    settings: dict[str, Any]
    layout: Layout | None
    position: Position
    scores: State
    files: list[tuple[int, str]]
    fallback: NDArray[np.uint8] | None = None

    def files_learned(self) -> list[tuple[int, str]]:
        return [*self.files, (self.position.lines, self.position.digest)][-FILES_KEPT:]

    def check_settings(self, settings: dict[str, Any], path: str) -> None:
        for name, now in settings.items():
            then = self.settings.get(name)
            if then != now and not _mends(name, then, now):
                raise FileError(
                    path,
                    f"this checkpoint was made with {_with_value(name, then)}, and now there is "
                    f"{_with_value(name, now)}; repeat its settings, or name another checkpoint",
                )


def _mends(name: str, then: Any, now: Any) -> bool:
    """Whether the change is one that an error advises, and that only lets more rows be read."""
    if name == "missing" and "number" in map(shape_of, set(now) - set(then)):
        return False
    if name in ("missing", "text"):
        return set(then) <= set(now)
    return (name, then) in [("similar_labels", "refuse"), ("decimal", None), ("date_order", None)]


def _with_value(name: str, value: Any) -> str:
    if not is_given(value):
        return f"no {spelt(name)}"
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return spelt(name) if value is True else f"{spelt(name)} {value}"


def lines_learned(files: list[tuple[int, str]], source: Source) -> int:
    """How many of a file's first lines were all of a file that has been learned."""
    found = 0
    with closing(source.twin()) as reader:
        for lines, digest in sorted(files):
            if lines and not digest.startswith(MARK):
                reader.skip_to(lines)
                if reader.line == lines and reader.digest() == digest:
                    found = lines
        if any(digest.startswith(MARK) for _, digest in files):
            reader.skip_to(MOST_ROUNDS)
            if is_among(files, reader):
                found = reader.line
    return found


def is_among(files: list[tuple[int, str]], reader: Reader) -> bool:
    """Whether all that `reader` has read is one of these files."""
    digests = {digest for _, digest in files}
    if reader.digest() in digests or MARK + reader.digest() in digests:
        return True
    if reader.is_typed and not reader.is_pipe and any(one.startswith(MARK) for one in digests):
        with suppress(ImportError):
            return reader.old_digest(math.inf)[0] in digests
    return False


def resumed(learner: Any, saved: SavedRun, reader: Reader, path: str) -> tuple[Any, SavedRun]:
    """Take the lines already learned. If the last has since grown, go back to before it."""
    if saved.fallback is not None:
        with closing(reader.fork()) as other:
            is_unchanged = saved.position.reached(other)
        if not is_unchanged:
            learner, extra = checkpoint.from_content(saved.fallback.tobytes(), {})
            saved = _restored((extra or {})["run"], learner.rounds)
    if not saved.position.reached(reader):
        raise FileError(
            path,
            f"this checkpoint is of a different file: {reader.name} does not begin with the "
            f"{saved.position.lines:,} lines that it learned. Rows may only be appended; "
            "name another checkpoint to start again",
        )
    return learner, saved


def extra_of(run: SavedRun | None) -> State | None:
    if run is None:
        return None
    layout = None if run.layout is None else run.layout._asdict()
    return {"run": dataclasses.asdict(run) | {"layout": layout}}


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
    position = state["position"]
    totals = Totals(
        whole_number("rounds", position["totals"]["rounds"], 0, rounds),
        float(position["totals"]["loss"]),
        float(position["totals"]["expected_loss"]),
        saved_array(position["totals"], "marked", None, 3, finite=False),
    )
    lines = whole_number("lines", position["lines"], totals.rounds)
    return SavedRun(
        dict(state["settings"]),
        None if state["layout"] is None else Layout(**state["layout"]),
        Position(totals, lines, str(position["digest"]), position["predictions"]),
        dict(state["scores"]),
        [(whole_number("lines", count, 0), str(digest)) for count, digest in state["files"]],
        state["fallback"],
    )
