"""Part of the build: turns each Cython module that is out of date into C++.

Cython takes two seconds to start, which is more than most modules take, so one process does them
all. CMake's own DEPFILE could then only remake all of them or none. The arguments are Cython's
directives, then the sources.
"""

import subprocess
import sys
from pathlib import Path


def is_out_of_date(source: Path) -> bool:
    output = source.with_suffix(".cpp")
    depfile = source.with_suffix(".cpp.dep")
    if not output.exists() or not depfile.exists():
        return True
    listed = [Path(word) for word in depfile.read_text().split() if word.startswith("stochad")]
    inputs = [source, *(path for path in listed if path.suffix == ".pxd")]
    made = output.stat().st_mtime_ns
    return any(not path.exists() or path.stat().st_mtime_ns > made for path in inputs)


def main(directives: str, *sources: str) -> int:
    stamp = Path("directives.txt")
    changed = not stamp.exists() or stamp.read_text() != directives
    stale = [source for source in sources if changed or is_out_of_date(Path(source))]
    if not stale:
        return 0
    options = ["-3", "--cplus", "--depfile", "--force", "-I", ".", "-X", directives]
    options.append("--shared=stochad._core._cyutility")
    failed = subprocess.call([sys.executable, "-m", "cython", *options, *stale])
    if failed:
        # Cython leaves a file for a module that it could not translate, which would look fresh.
        for source in stale:
            Path(source).with_suffix(".cpp.dep").unlink(missing_ok=True)
    else:
        stamp.write_text(directives)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
