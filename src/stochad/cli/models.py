"""Opens a saved model for a command."""

from __future__ import annotations

from typing import Any

from stochad.cli import resume
from stochad.cli.files.reader import FileError
from stochad.learners import internals
from stochad.learners.frozen import FrozenModel

_TASKS = {"EStochAd": "classify", "BanditEStochAd": "bandit", "EStochAdRegressor": "regress"}


class Model:
    """`saved` is the record of its last run, if the command line made one."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.learner, self.saved = resume.load(path)
        self.is_frozen = isinstance(self.learner, FrozenModel)
        self.kind = internals.kind_of(self.learner)
        if self.kind not in (*_TASKS, "Recommender") or not self.learner.rounds:
            raise FileError(path, "it holds no learner that has been trained on rows")

    def settings(self) -> dict[str, Any]:
        """The options of `stochad run` that made it, as far as they are known."""
        if self.is_frozen:
            raise FileError(self.path, "its model is frozen, and cannot learn")
        if self.kind not in _TASKS:
            raise FileError(self.path, "its model needs offers; use Python")
        space = type(self.learner.space).__name__.lower()
        settings = self.saved.settings if self.saved else {}
        return settings | {"task": _TASKS[self.kind], "space": space}
