import io
import json
import sys

import pytest

from stochad.cli import main


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs in an empty folder. Gives standard error after a failure, and else the output."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        found = main(line.split())
        run.out, run.err = capsys.readouterr()
        assert found == code, run.err
        if code:
            return run.err
        return json.loads(run.out) if "--json" in line else run.out

    return run
