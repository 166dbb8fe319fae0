"""Columns of any library: lists, NumPy's arrays, and pandas, Polars and Arrow through Narwhals."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Narwhals is loaded only for what is none of these.
_OWN_TYPES = (list, tuple, range, str, bytes, set, int, float, Mapping, np.ndarray, np.generic)


def _wrapped(native: Any) -> Any:
    """A Narwhals frame or series, or None."""
    if native is None or isinstance(native, _OWN_TYPES):
        return None
    import narwhals as nw

    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(native, pyarrow.Array):
        native = pyarrow.chunked_array([native])
    elif pyarrow is not None and isinstance(native, pyarrow.RecordBatch):
        native = pyarrow.Table.from_batches([native])
    try:
        wrapped = nw.from_native(native, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = native.column_names if hasattr(type(native), "column_names") else list(native)
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two columns are named {twice!r}") from None
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def as_frame(native: Any) -> Any:
    """A Narwhals frame that holds its rows, or None."""
    wrapped = _wrapped(native)
    return wrapped if hasattr(wrapped, "get_column") else None


def is_lazy(native: Any) -> bool:
    return hasattr(type(native), "collect") or hasattr(type(native), "compute")


def is_labelled_row(native: Any) -> bool:
    """Whether it is a pandas series, as a row of a frame is."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(native, pandas.Series)


def name_of(column: Any) -> Hashable:
    """The name of a series, or None."""
    return column.name if hasattr(type(column), "name") else None


def as_column(native: Any) -> Any:
    """A list, a tuple, an array or a Narwhals series."""
    if isinstance(native, list | tuple):
        return native
    wrapped = _wrapped(native)
    if hasattr(wrapped, "to_list"):
        return wrapped
    return unmasked(np.asanyarray(native))


def unmasked(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy would otherwise read the values under a mask as if they were there."""
    if not np.ma.isMaskedArray(array):
        return np.asarray(array)
    if array.dtype.kind in "fmM":
        return np.ma.filled(array, array.dtype.type("nan" if array.dtype.kind == "f" else "nat"))
    return np.array(array.tolist(), dtype=object)


def array_of(column: Any) -> NDArray[Any] | None:
    """The column as an array of numbers or times, if that loses no null and no digit."""
    if isinstance(column, list | tuple):
        return None
    if not isinstance(column, np.ndarray):
        kind = column.dtype
        is_whole = kind.is_boolean() or (kind.is_integer() and "128" not in str(kind))
        is_time = type(kind).__name__ in ("Date", "Datetime")
        if not (kind.is_float() or is_time or (is_whole and not column.null_count())):
            return None
        column = column.to_numpy()
    return column if column.ndim == 1 and column.dtype.kind in "biufM" else None


def values_of(column: Any) -> Sequence[Any] | NDArray[Any]:
    """The column as an array of numbers where it is one, and else as a list."""
    array = array_of(column)
    return listed(column) if array is None or array.dtype.kind == "M" else array


def listed(column: Any) -> Sequence[Any]:
    if isinstance(column, list | tuple):
        return column
    if not isinstance(column, np.ndarray):
        return column.to_list()
    if column.dtype.kind in "mM":
        return list(column)  # in nanoseconds, `tolist` would give bare integers
    return column.tolist()


def rows_of(frame: Any) -> Sequence[Sequence[Any]]:
    """The rows of a Narwhals frame."""
    if frame.implementation.is_pandas():
        # Narwhals would fetch each column, which takes pandas far longer.
        return frame.to_native().to_numpy(dtype=object).tolist()
    return frame.rows()
