"""Gives a learner of format 2 a schema, from its columns and from what `stochad run` saved."""

from typing import Any

import numpy as np

from stochad._base.types import State
from stochad.checkpoint.migrations.parts import space_name

LATE_COLUMNS = 64
WIDEST = 2**20  # far more than any learner could play
GAP_WORDS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
DECIMALS = {".": "point", ",": "comma", None: None}
LOG_ROLES = ("action", "loss", "reward", "probability")
NEW_FIELD: State = {
    "missing": [],
    "decimal": None,
    "date_order": None,
    "unit": None,
    "has_words": False,
    "always": False,
    "column": 0,
    "length": 0,
    "first_part": 0,
}


def empty_schema(kind: str) -> State:
    return {
        "kind": kind,
        "missing": [],
        "decimal": None,
        "date_order": None,
        "declared": _by_attribute([]),
        "fields": _by_attribute([]),
        "is_named": False,
        "most": 10_000,
        "extent": 0,
        "target": _by_attribute([NEW_FIELD | {"name": "y", "kind": "number"}]),
        "roles": {},
        "ignored": [],
        "similar_labels": "refuse",
        "file": {
            "encoding": None,
            "delimiter": None,
            "order": "auto",
            "has_header": True,
            "columns": [],
        },
    }


def add_schema(learner: State, run: State | None) -> None:
    """It takes the place of the learner's width and names."""
    width = learner.pop("width")
    names = learner.pop("columns")
    most = learner.pop("most_columns")
    if not 0 <= width <= WIDEST:
        raise ValueError(f"it claims {width:,} columns")
    extent = learner.pop("extent")
    is_auto = space_name(learner) == "Auto"
    is_full = names is not None and len(names) >= most
    schema = empty_schema("auto" if is_auto else "number")
    if is_auto and is_full:
        schema["kind"] = "plain"
    schema.update(is_named=names is not None, most=most, extent=extent)

    # That no name came late is the only evidence left that every row had them all.
    always = not extent and (not is_auto or run is not None or most == width + LATE_COLUMNS)
    kinds = _kinds(learner, width)
    fields = [
        NEW_FIELD | {"name": name, "kind": kinds[column], "always": always, "column": column}
        for column, name in enumerate(range(width) if names is None else names)
    ]
    if run is not None:
        _add_options(schema, fields, run)
    learner["schema"] = schema | {"fields": _by_attribute(fields)}


def _kinds(learner: State, width: int) -> list[str]:
    if space_name(learner) != "Auto":
        return ["number"] * width
    if learner["settings"]["parameters"]["reads_anything"]:
        return ["plain"] * width
    if learner["lane"] is None:
        return ["typed"] * width
    rows = learner["lane"]["lanes"][0]["inputs"]
    categories = np.isnan(rows) & (rows.view(np.uint64) % 2 == 1)
    mostly_text = categories.sum(axis=0) > np.isfinite(rows).sum(axis=0)
    return ["category" if is_text else "typed" for is_text in mostly_text]


def _add_options(schema: State, fields: list[State], run: State) -> None:
    settings = run["settings"]
    layout = run["layout"]
    columns = layout["names"]
    schema["missing"] = settings["missing"]
    schema["decimal"] = DECIMALS[layout["decimal"]]
    schema["similar_labels"] = settings["similar_labels"]
    schema["roles"] = _roles(run)
    in_use = {*run["kinds"], *schema["roles"].values()}
    schema["ignored"] = [column for column in columns if column not in in_use]
    schema["file"].update(delimiter=settings["delimiter"], has_header=layout["header"] > 0)
    schema["file"]["columns"] = columns
    for field in fields:
        read_as = run["kinds"].get(field["name"]) if isinstance(field["name"], str) else None
        if field["kind"] == "number" or read_as is None:
            continue
        if read_as == "number":
            field["kind"] = "amount"
        elif field["kind"] == "plain":
            field["kind"] = "amount" if read_as == "empty" else "tidy plain"
        elif read_as == "empty" and field["kind"] == "typed":
            field["kind"] = "amount"
        else:
            field.update(kind="tidy category", missing=GAP_WORDS)


def _roles(run: State) -> dict[str, str]:
    settings = run["settings"]
    columns = run["layout"]["names"]
    given = {role: settings[f"{role}_column"] for role in LOG_ROLES}
    roles = {role: _found(given[role] or role, columns) for role in LOG_ROLES}
    if given["loss"] or given["reward"]:
        del roles["reward" if given["loss"] else "loss"]
    roles = {role: column for role, column in roles.items() if column is not None}
    if settings["task"] == "bandit" and settings["label"] is None and len(roles) == 3:
        return roles
    roles = {"weight": _found(settings["weight"], columns)}
    if settings["label"] is None:
        ignored = [_found(column, columns) for column in settings["ignore"]]
        others = [column for column in columns if column not in [*ignored, roles["weight"]]]
        roles["label"] = others[-1]
    else:
        roles["label"] = _found(settings["label"], columns)
    return {role: column for role, column in roles.items() if column is not None}


def _found(option: str | None, columns: list[str]) -> Any:
    """The column that an option gave by name, in any case, or by number from 1."""
    if option is None:
        return None
    option = option.strip()
    if option in columns:
        return option
    by_case = {column.casefold(): column for column in columns}
    by_number = {str(number): column for number, column in enumerate(columns, 1)}
    return by_case.get(option.casefold(), by_number.get(option))


def _by_attribute(fields: list[State]) -> State:
    return {name: [field[name] for field in fields] for name in ["name", "kind", *NEW_FIELD]}
