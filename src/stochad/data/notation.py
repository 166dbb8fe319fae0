"""Settles a column's decimal mark, and its order of day and month, from all of a table's rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

from stochad._core.base.fields import Findings, Rule, Sign
from stochad.data.fields import KINDS, CellError, Field
from stochad.data.schema import Schema

Changes: TypeAlias = dict[Hashable, dict[str, Any]]


class Question(NamedTuple):
    """Something that a column's cells may leave open.

    Attributes:
        setting: The attribute of a `Field`, and the argument of `Auto`, that answers it.
        answers: Each with the sign of a cell that allows no other.
        doubt: The sign of a cell that means nothing until it is answered.
        mild_doubt: That of one which has a usual meaning, the first answer's.
        either: The two meanings, in words.
    """

    setting: str
    answers: dict[str, int]
    doubt: int
    mild_doubt: int
    either: str


QUESTIONS = (
    Question(
        "decimal",
        {"point": Sign.POINT, "comma": Sign.COMMA},
        Sign.EITHER_COMMA,
        Sign.EITHER_POINT,
        "its mark may part thousands or decimals",
    ),
    Question(
        "date_order",
        {"dmy": Sign.DAY_FIRST, "mdy": Sign.MONTH_FIRST},
        Sign.EITHER_ORDER,
        0,
        "its day or its month may come first",
    ),
)


class Survey:
    """What a table's cells have shown. One that comes in batches keeps a survey across them."""

    def __init__(self) -> None:
        self.signs: dict[Hashable, int] = {}
        self.balance: Counter[Hashable] = Counter()  # values in text, less other text

    def look_further(self, field: Field, wanted: int, must_know: bool) -> int:
        """The `wanted` signs that other batches show. Only if it `must_know` may it wait."""
        return 0


def settled(schema: Schema, findings: Findings, survey: Survey, is_lone: bool) -> Changes:
    """What a table changes in how its fields are read.

    Raises:
        CellError: A cell has two meanings, and the table's other rows do not choose one.
    """
    changes: Changes = {}
    signs = findings.signs
    if not any(signs):
        return changes
    balance = findings.balance
    for field in schema.fields:
        if not signs[field.column]:
            continue
        survey.signs[field.name] = survey.signs.get(field.name, 0) | signs[field.column]
        survey.balance[field.name] += balance[field.column]
        # Among words, or with no other rows to go by, such a cell can stay a category.
        may_stay_open = KINDS[field.kind] & Rule.TEXT and (
            is_lone or survey.balance[field.name] <= 0
        )
        for question in QUESTIONS:
            answers = _answers(question, schema, field, survey, bool(may_stay_open))
            if len(answers) == 1:
                if _is_a_change(question, answers[0], field, findings, signs[field.column]):
                    changes.setdefault(field.name, {})[question.setting] = answers[0]
            elif not may_stay_open:
                _check_doubts(question, answers, field, findings, survey.signs[field.name])
    return changes


def _answers(
    question: Question, schema: Schema, field: Field, survey: Survey, may_stay_open: bool
) -> list[str]:
    """Those that the field has kept or the table shows; failing that, the user's."""
    kept = getattr(field, question.setting)
    signs = survey.signs[field.name]
    shown = sum(question.answers.values())
    if not kept and not signs & shown and signs & (question.doubt | question.mild_doubt):
        stated = getattr(schema, question.setting)
        if not may_stay_open:
            must_know = not stated and bool(signs & question.doubt)
            signs |= survey.look_further(field, shown, must_know)
        if stated and not signs & shown:
            signs |= question.answers[stated]
        survey.signs[field.name] = signs
    answers = [
        answer for answer, sign in question.answers.items() if signs & sign or answer == kept
    ]
    if not answers and signs & question.mild_doubt and not signs & question.doubt:
        # These rows take the usual meaning, so later ones must not give them another.
        survey.signs[field.name] |= next(iter(question.answers.values()))
    return answers


def _is_a_change(
    question: Question, answer: str, field: Field, findings: Findings, signs: int
) -> bool:
    if answer == getattr(field, question.setting):
        return False
    return findings.learning or bool(signs & (question.doubt | question.mild_doubt))


def _check_doubts(
    question: Question, answers: list[str], field: Field, findings: Findings, signs: int
) -> None:
    if not answers:
        faults = [question.doubt]
        problem = f"ambiguous: {question.either}, and no other row shows which"
    elif signs & (question.doubt | question.mild_doubt):
        faults = [question.doubt, question.mild_doubt, *question.answers.values()]
        problem = f"in a column that is written both ways, so that {question.either}"
    else:
        return
    for sign in faults:
        if (field.column, sign) in findings.examples:
            row, cell = findings.examples[field.column, sign]
            raise CellError(row, field.name, cell, problem, question.setting)
