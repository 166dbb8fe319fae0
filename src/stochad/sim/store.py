"""Finished replicates on disk, one small file each."""

import os
import zipfile
from pathlib import Path

import numpy as np

from stochad._base.atomic import replacing
from stochad._base.types import Floats


class Store:
    """Each set of settings has a folder of its own, named by its fingerprint."""

    def __init__(self, folder: str | os.PathLike[str], key: str, shape: tuple[int, ...]) -> None:
        self._folder = Path(folder) / key
        self._shape = shape
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ValueError(f"resume= needs a folder that can be written: {error}") from error

    def read(self, replicate: int) -> Floats | None:
        """None for a file that is missing or damaged, so that the replicate is played again."""
        try:
            with zipfile.ZipFile(self._folder / f"{replicate}.zip") as archive:
                figures = np.frombuffer(archive.read("figures"), "<f8").reshape(self._shape)
        except (OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile):
            return None
        return figures

    def write(self, replicate: int, figures: Floats) -> None:
        path = self._folder / f"{replicate}.zip"
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:  # for its checksum
            archive.writestr("figures", figures.astype("<f8").tobytes())
