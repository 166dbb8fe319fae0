"""The `stochad` command."""

from __future__ import annotations

import argparse
import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

import stochad
from stochad.cli.terminal import UsageError, say

__all__ = ["main"]

# Each is a module of this package. They load inside `main`, so an early Ctrl-C is quiet too.
COMMANDS = {
    "run": "learn from the rows of a file, testing on each row before training on it",
    "predict": "score unlabelled rows with a saved learner",
    "report": "say whether a saved learner is still working, and which columns have changed",
    "freeze": "write a model to ship, which predicts and no longer learns",
    "evaluate": "estimate what a saved policy would have earned on a log",
    "demo": "run on a generated stream",
    "simulate": "play learners against an adversary, and tabulate and draw their regret",
}
EXIT_CODES = """exit codes:
  0    success
  1    a fault in the data or in a checkpoint
  2    a fault in the command line, or a missing optional package
  3    a file could not be opened, read or written
  4    past the budget of experts, or out of memory
  70   a fault in stochad; STOCHAD_TRACEBACK=1 shows where
  130  Ctrl-C
  141  the reader of the output went away"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the process's, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *place, **more: say(f"note: {message}")
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the figure shows a box there
            code = _dispatch(argv)
        print(end="", flush=True)
        return code
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    except BrokenPipeError:
        _drop_output()
        return 141
    except Exception as error:
        # That is how Windows reports a closed pipe.
        if (
            isinstance(error, OSError)
            and error.errno == errno.EINVAL
            and error.filename in (None, "-")
            and sys.platform == "win32"
        ):
            _drop_output()
            return 141
        if os.environ.get("STOCHAD_TRACEBACK"):
            raise
        code, message = _explain(error)
        say(f"error: {message}")
        return code


def _dispatch(argv: Sequence[str] | None) -> int:
    parser = argparse.ArgumentParser(
        prog="stochad",
        description="Online learning with regret guarantees.",
        epilog=EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    modules = {name: import_module(f"{__name__}.{name}") for name in COMMANDS}
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        modules[name].add_arguments(
            commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )
    try:
        args = parser.parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if args.version:
        print(f"stochad {stochad.__version__}")
        return 0
    if args.command is None:
        parser.print_help(sys.stderr)
        return 2
    return modules[args.command].main(args)


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, UsageError | ImportError):
        return 2, str(error)
    if isinstance(error, stochad.GridTooLarge):
        return 4, str(error)
    if isinstance(error, MemoryError):
        return 4, "out of memory; try a smaller --history for run, or fewer --rounds for simulate"
    if isinstance(error, OSError):
        try:
            print(end="", flush=True)
        except OSError:
            _drop_output()
        cause = error.strerror or str(error)
        return 3, f"{error.filename}: {cause}" if error.filename is not None else cause
    if isinstance(error, ValueError):
        return 1, str(error)
    return 70, f"unexpected {type(error).__name__}: {error}"


def _drop_output() -> None:
    """Keep Python from failing again when it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
