"""Timing, and the tables that the benchmarks write into the manual."""

import os
import re
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
DATA = Path(os.environ.get("STOCHAD_DATA", ROOT.parent / "shared" / "data"))
WRITE = "--write" in sys.argv


def seconds(work, repeats=1, clock=time.perf_counter):
    """The least time that `work()` took."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def report(page, name, header, rows):
    """Print a table. With --write, also put it between its markers in docs/`page`."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(f"\n{name}\n{table}", flush=True)
    if WRITE:
        path = DOCS / page
        opening, closing = f"<!-- table: {name} -->", "<!-- end -->"
        text, found = re.subn(
            f"{re.escape(opening)}.*?{closing}",
            lambda _: f"{opening}\n\n{table}\n\n{closing}",
            path.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        if found != 1:
            raise SystemExit(f"{path} needs one {opening} ... {closing}")
        path.write_text(text, encoding="utf-8")


def main(*tables):
    """Make the tables that the command line names, or all of them."""
    names = set(sys.argv[1:]) - {"--write"}
    for table in tables:
        if table.__name__ in names or not names:
            table()
