"""The options of `stochad run`."""

from __future__ import annotations

import argparse
import os
import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from stochad._base.figures import require_matplotlib
from stochad.cli import options
from stochad.cli.files.reader import ReadOptions
from stochad.cli.options import LOG_ROLES, count, words
from stochad.cli.terminal import UsageError
from stochad.spaces.halfspaces import METHODS

SPACES = {
    "classify": ["auto", "thresholds", "intervals", "stumps", "halfspaces"],
    "regress": ["auto", "linear", "monotone"],
}
SPACES["bandit"] = SPACES["classify"]
_ONLY_FOR = {
    "regress": ["loss", "quantile", "quantiles", "target_range"],
    "bandit": [f"{role}_column" for role in LOG_ROLES],
}
_PLOT_FORMATS = (".png", ".svg", ".pdf")
# These are settled when a learner is made. They may be repeated, but not changed.
_OF_THE_LEARNER = [
    *("task", "space", "k", "method", "classes", "costs", "seed", "paper", "warm", "eta"),
    *("max_experts", "history", "loss", "quantile", "quantiles", "target_range", "features"),
]
# Every other option can change what was learned, so a resumed run must repeat it.
_FREE = [
    *("again", "alpha", "checkpoint", "encoding", "every", "file", "is_seeded", "json", "order"),
    *("origin", "outcomes", "overwrite", "plot", "save", "skip_unlabelled", "threads"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("learning").add_argument
    add("--task", choices=list(SPACES), help="default: classify")
    add("--label", metavar="COLUMN",
        help="what to predict (default: the model's own, else label, else the last)")  # fmt: skip
    add("--features", type=words, default=[], metavar="COLUMN,...", help="default: all the others")
    spaces = list(dict.fromkeys(SPACES["classify"] + SPACES["regress"]))
    add("--space", type=str.lower, choices=spaces, metavar="NAME",
        help=f"{', '.join(spaces)} (default: auto)")  # fmt: skip
    add("--k", type=count, metavar="N", help="the number of intervals, for --space intervals")
    add("--method", choices=METHODS, help="for --space halfspaces (default: auto)")
    add("--classes", type=words, default=[], metavar="LABEL,...", help="the classes or actions")
    add("--similar-labels", choices=["refuse", "merge", "keep"], default="refuse",
        help="what to do with Yes beside yes (default: refuse)")  # fmt: skip
    add("--costs", type=_costs, metavar="N,...",
        help="for each true class in turn, the cost of predicting each class")  # fmt: skip
    add("--skip-unlabelled", action="store_true",
        help="predict rows with no label; do not learn them")  # fmt: skip
    add("--weight", metavar="COLUMN", help="how much each row counts")
    add("--id", metavar="COLUMN", help="each row's id, which is no feature")
    add("--outcomes", action="store_true",
        help="FILE has the ids and labels of rows that wait in --from")  # fmt: skip
    add("--again", action="store_true", help="learn FILE even if --from has learned it")
    add("--order", choices=["auto", "file"],
        help="auto shuffles rows sorted by label, and learns the oldest first")  # fmt: skip
    add("--delay", type=count, metavar="N", help="learn each row only after N more are predicted")
    add("--seed", type=count, metavar="N", help="default: 0")
    add("--paper", action="store_true", help="the algorithm as printed, on the full grid")
    add("--warm", action="store_true", help="mix in a lane that remembers past epochs")
    add("--eta", type=float, metavar="RATE", help="a fixed learning rate")
    add("--max-experts", type=count, metavar="N", help="the most hypotheses to store")
    add("--history", type=count, metavar="N", help="the most past rows to keep")
    add("--threads", type=count, default=1, metavar="N", help="results do not depend on it")

    add = parser.add_argument_group("--task regress").add_argument
    add("--loss", choices=["absolute", "squared", "pinball"], help="default: absolute")
    add("--quantile", type=float, metavar="Q", help="for --loss pinball")
    add("--quantiles", type=_levels, metavar="Q,...", help="also forecast these, as 0.05,0.95")
    add("--target-range", type=float, nargs=2, metavar=("LOW", "HIGH"),
        help="default: learned from the rows")  # fmt: skip

    options.add_log(parser, "--task bandit, on logged data")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--alpha", type=float, default=0.05, help="the certificate's risk (default: 0.05)")
    add("--predictions", metavar="FILE", help="write a CSV row for each input row")
    add("--plot", metavar="FILE", help="draw the mean loss against the round: png, svg or pdf")
    add("--from", dest="origin", metavar="MODEL", help="go on with a saved learner, on a new file")
    add("--save", metavar="MODEL", help="save the learner at the end")
    add("--checkpoint", metavar="FILE", help="save the run here, and resume it if FILE exists")
    add("--every", type=float, default=2.0, metavar="SECONDS",
        help="the time between checkpoints (default: 2)")  # fmt: skip
    options.add_overwrite(add)
    options.add_reading(parser)


def _costs(text: str) -> list[float]:
    try:
        return [float(word) for word in re.split(r"[\s,;\[\]]+", text) if word]
    except ValueError:
        raise argparse.ArgumentTypeError("give numbers with commas between, as 0,1,5,0") from None


def _levels(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("give levels with commas between, as 0.05,0.95") from None


@dataclass(frozen=True)
class Job:
    """Each option, under its name on the command line. `origin` is --from.

    `is_seeded` says whether --seed was given, as `seed` becomes 0 if not.
    """

    file: str
    reading: ReadOptions
    task: str
    label: str | None
    features: list[str]
    space: str
    k: int | None
    method: str | None
    classes: list[str]
    similar_labels: str
    costs: list[float] | None
    skip_unlabelled: bool
    weight: str | None
    id: str | None
    outcomes: bool
    again: bool
    order: str | None
    delay: int | None
    seed: int | None
    paper: bool
    warm: bool
    eta: float | None
    max_experts: int | None
    history: int | None
    threads: int
    loss: str | None
    quantile: float | None
    quantiles: list[float] | None
    target_range: list[float] | None
    action_column: str | None
    loss_column: str | None
    reward_column: str | None
    probability_column: str | None
    loss_range: list[float] | None
    json: bool
    alpha: float
    predictions: str | None
    plot: str | None
    origin: str | None
    save: str | None
    checkpoint: str | None
    every: float
    overwrite: bool
    is_seeded: bool

    def for_a_new_learner(self) -> Job:
        task = self.task or "classify"
        return replace(self, task=task, space=self.space or "auto", seed=self.seed or 0)

    def for_a_learner_with(self, settings: dict[str, Any]) -> Job:
        for name in _OF_THE_LEARNER:
            given = getattr(self, name)
            if is_given(given) and given != settings.get(name):
                raise UsageError(f"{spelt(name)} differs from the learner in {self.origin}")
        return replace(
            self, **{name: settings[name] for name in _OF_THE_LEARNER if name in settings}
        )

    def settings(self) -> dict[str, Any]:
        """The options that decide the result."""
        given = asdict(self)
        given |= given.pop("reading")
        given["predictions"] = self.predictions is not None
        return {name: value for name, value in given.items() if name not in _FREE}

    def check(self) -> None:
        """Raises a `UsageError` if the options do not go together."""
        for task, names in _ONLY_FOR.items():
            for name in names:
                wrong = self.task != task and getattr(self, name) is not None
                _refuse(wrong, f"{spelt(name)} needs --task {task}")
        spaces = SPACES[self.task]
        named = ", ".join(spaces[1:])
        if self.origin is None:
            _refuse(self.space not in spaces, f"--task {self.task} takes --space auto, {named}")
        _refuse(self.classes and self.task == "regress", "--task regress has no --classes")
        _refuse(self.k is not None and self.space != "intervals", "--k needs --space intervals")
        _refuse(self.method and self.space != "halfspaces", "--method needs --space halfspaces")
        _refuse(self.paper and self.space == "auto", f"--paper needs --space {named}")
        tuned = self.warm or self.eta is not None or self.history is not None
        _refuse(self.paper and tuned, "--paper takes no --warm, --eta or --history")
        _refuse(self.costs and self.task != "classify", "--costs needs --task classify")
        _refuse(self.save == "-", "--save needs the name of a file")
        _refuse(self.weight and self.task == "bandit", "--task bandit has no --weight")
        _refuse(not 0 < self.alpha < 1, "--alpha must lie strictly between 0 and 1")
        _refuse(not self.every >= 0, "--every must be at least 0")
        for low, high in filter(None, (self.loss_range, self.target_range)):
            _refuse(not low < high, "a range needs LOW below HIGH")
        if self.outcomes:
            _refuse(self.origin is None, "--outcomes needs --from, with the model whose rows wait")
            for name in ("predictions", "plot", "delay", "again"):
                _refuse(getattr(self, name), f"--outcomes takes no {spelt(name)}")
        if self.checkpoint is not None:
            _refuse(self.origin, "--from goes with --save; --checkpoint resumes one file")
            _refuse(self.delay, "a checkpoint cannot hold the rows that --delay keeps")
            for path in filter(None, (self.checkpoint, self.predictions)):
                special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
                _refuse(
                    path == "-" or special, f"with --checkpoint, {path} must be an ordinary file"
                )
        if self.plot is not None:
            known = self.plot.lower().endswith(_PLOT_FORMATS)
            _refuse(not known, f"the name given to --plot must end in {', '.join(_PLOT_FORMATS)}")
            require_matplotlib()


def _refuse(wrong: object, message: str) -> None:
    if wrong:
        raise UsageError(message)


def is_given(value: Any) -> bool:
    return value is not None and value is not False and value != []


def spelt(name: str) -> str:
    return "--" + name.replace("_", "-")
