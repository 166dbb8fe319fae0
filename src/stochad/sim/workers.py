"""Shares replicates out among joblib's workers, or Dask's."""

import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any

from stochad.sim.replicate import Design, Outcome, failed, play_replicate


def outcomes_of(
    design: Design, replicates: list[int], n_jobs: int | None
) -> Generator[Outcome, None, None]:
    """Each replicate's outcome as it finishes, even if some kill their workers."""
    from joblib import effective_n_jobs

    pending = dict.fromkeys(replicates)
    suspects = 0
    while pending:
        batch = [next(iter(pending))] if suspects else list(pending)
        try:
            with closing(_finishing(design, batch, n_jobs)) as outcomes:
                for outcome in outcomes:
                    del pending[outcome.replicate]
                    yield outcome
            suspects = max(0, suspects - 1)
        except Exception as error:
            # A dead worker takes down every replicate under way, so these are tried one by one.
            if len(batch) > 1:
                suspects = 2 * max(1, effective_n_jobs(n_jobs))
                continue
            suspects = 0
            pending.pop(batch[0], None)
            yield failed(design, batch[0], error)


def _finishing(
    design: Design, batch: list[int], n_jobs: int | None
) -> Generator[Outcome, None, None]:
    """Raises if a worker dies. Closing it cancels the work that is left."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import MultiprocessingBackend, get_active_backend

    backend, configured_jobs = get_active_backend()
    if hasattr(backend, "client") and n_jobs != 1:
        yield from _on_dask(backend.client, design, batch)
        return
    options = {"n_jobs": n_jobs, "return_as": "generator_unordered"}
    if type(backend) is MultiprocessingBackend:
        # It can neither send a lambda nor notice a dead worker. loky's processes can.
        options |= {"backend": "loky", "n_jobs": effective_n_jobs(n_jobs or configured_jobs)}
    elif not backend.supports_return_generator:
        yield from _in_waves(design, batch, n_jobs)
        return
    outcomes = Parallel(**options)(delayed(play_replicate)(design, r) for r in batch)
    try:
        for outcome in outcomes:  # noqa: UP028  (`yield from` would close it before the filter)
            yield outcome
    finally:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # its advice against cancelling
            outcomes.close()


def _in_waves(
    design: Design, batch: list[int], n_jobs: int | None
) -> Generator[Outcome, None, None]:
    """For a backend that only returns whole lists, so that finished work is still saved soon."""
    from joblib import Parallel, delayed, effective_n_jobs

    with Parallel(n_jobs=n_jobs) as parallel:
        size = 4 * max(1, effective_n_jobs(n_jobs))
        for start in range(0, len(batch), size):
            wave = batch[start : start + size]
            yield from parallel(delayed(play_replicate)(design, replicate) for replicate in wave)


def _on_dask(client: Any, design: Design, batch: list[int]) -> Generator[Outcome, None, None]:
    # joblib would wait for ever on a task that Dask has given up.
    from distributed import as_completed

    def play(replicate: int) -> list[Outcome]:
        return [play_replicate(design, replicate)]

    futures = client.map(play, batch, pure=False)
    try:
        for future in as_completed(futures):
            yield future.result()[0]
    finally:
        client.cancel(futures)
