"""The default: a mix of lanes for real tables."""

from dataclasses import KW_ONLY, asdict, dataclass

from stochad._base.checks import whole_number
from stochad.data.fields import DATE_ORDERS, DECIMALS


@dataclass(frozen=True)
class Auto:
    """A mix of trees, linear models and the paper's learner on `Stumps`, for real tables.

    It takes numbers of any scale, amounts, categories, ids, free text, times, lists, nested
    objects, missing values, sparse rows, and columns and classes that first appear late. Its
    guarantee and its certificate are against `Stumps`.

    Args:
        trees: The size of its forest, from 1 to 125. More trees buy accuracy with time. None
            chooses for the task.
        date_order: "dmy" or "mdy", for a column whose dates do not show if the day is first.
        decimal: "point" or "comma", for a column whose numbers do not show their decimal mark.

    Raises:
        ValueError: An argument is not valid.

    Examples:
        >>> import stochad as sa
        >>> learner = sa.EStochAd(sa.Auto(), seed=0)
        >>> learner.learn({"size": 3.5, "colour": "red"}, "apple")
        >>> learner.learn({"size": None, "colour": "yellow"}, "banana")
        >>> learner.classes
        ('apple', 'banana')
    """

    trees: int | None = None
    _: KW_ONLY
    date_order: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.trees is not None:
            object.__setattr__(self, "trees", whole_number("trees", self.trees, 1, 125))
        if self.date_order not in (None, *DATE_ORDERS):
            raise ValueError(f"date_order must be 'dmy', 'mdy' or None, not {self.date_order!r}")
        if self.decimal not in (None, *DECIMALS):
            raise ValueError(f"decimal must be 'point', 'comma' or None, not {self.decimal!r}")

    def __repr__(self) -> str:
        given = [f"{name}={value!r}" for name, value in asdict(self).items() if value is not None]
        return f"Auto({', '.join(given)})"
