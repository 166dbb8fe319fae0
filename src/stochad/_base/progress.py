"""A progress bar for a long call to `run`."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LEAST_ROWS = 10_000  # a shorter run gets a bar only on request
PATIENCE = 2.0  # seconds before an unrequested bar shows
PERIOD = 0.2


@contextmanager
def progress_bar(wanted: bool | None, rows: int, rounds: Callable[[], int]) -> Iterator[None]:
    """The loop runs without the GIL, so another thread watches its count of `rounds`."""
    if wanted is not None and not isinstance(wanted, bool):
        raise ValueError(f"progress must be True, False or None, not {wanted!r}")
    is_shown = wanted
    if wanted is None:
        is_shown = rows >= LEAST_ROWS and is_watched()
    if not is_shown:
        yield
        return
    from tqdm import tqdm

    start = rounds()
    finished = threading.Event()
    bar = tqdm(total=rows, unit=" rows", delay=0 if wanted else PATIENCE, leave=bool(wanted))

    def watch() -> None:
        while not finished.wait(PERIOD):
            bar.update(rounds() - start - bar.n)
        bar.update(rounds() - start - bar.n)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        bar.close()


def is_watched() -> bool:
    """tqdm's own test, `disable=None`, would hide the bar in a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
