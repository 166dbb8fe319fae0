"""Writes numbers as people do, so that a test can check what is read back."""

from decimal import Decimal


def grouped(digits, mark, indian=False):
    groups = [digits[-3:]]
    rest = digits[:-3]
    size = 2 if indian else 3
    while rest:
        groups.insert(0, rest[-size:])
        rest = rest[:-size]
    return mark.join(groups)


def spelled(whole, fraction, decimal_mark, group_mark, indian=False):
    """The text of `whole`.`fraction`, and its nearest double."""
    text = grouped(str(whole), group_mark, indian)
    if fraction:
        text += decimal_mark + fraction
    return text, float(Decimal(f"{whole}.{fraction}0"))
