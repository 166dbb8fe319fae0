"""Oblivious boosted trees, written from their definition."""

import numpy as np


def codes_of(X, saved):
    """Each number's byte: its rank among its slot's edges, spread from 8 to 255. A gap is 0."""
    codes = []
    for column, edges, ranks in zip(saved["columns"], saved["edges"], saved["ranks"], strict=True):
        rank = (X[:, [column]] >= edges[1:]).sum(axis=1)
        spread = 8 + 247 * np.minimum(rank, max(ranks - 1, 1)) // max(ranks - 1, 1)
        codes.append(np.where(np.isnan(X[:, column]), 0, spread))
    return np.column_stack(codes)


def trees_of(saved):
    """Each tree's levels, as pairs of a slot and a cut."""
    return [
        list(zip(slots[:, lane].tolist(), cuts[:, lane].tolist(), strict=True))
        for slots, cuts in saved["blocks"]
        for lane in range(32)
    ]


def leaves_of(codes, levels):
    leaves = np.zeros(len(codes), int)
    for slot, cut in levels:
        leaves = 2 * leaves + (codes[:, slot] > cut)
    return leaves


def scores_of(codes, saved):
    """One column an output."""
    scores = np.tile(saved["biases"], (len(codes), 1))
    for levels, values, owner in zip(
        trees_of(saved), saved["values"], saved["owners"], strict=True
    ):
        scores[:, owner] += values[leaves_of(codes, levels)]
    return scores


def newton_values(leaves, slopes, curvatures, ridge):
    return np.bincount(leaves, slopes, 64) / (np.bincount(leaves, curvatures, 64) + ridge)


def gain_of(leaves, slopes, curvatures, ridge):
    return np.bincount(leaves, slopes, 64) @ newton_values(leaves, slopes, curvatures, ridge)
