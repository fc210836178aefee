"""One cell of the cost table of an elastic measure: sample i of `x` against sample j of `y`.

The type of a `rule` picks the cell at compile time, so each measure compiles only its own. Its
`channels` are None where there is only one, which spares the cell a loop.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from krein.measures.lane_math import INLINED_OVERLOAD, broadcast_at, inlined
from krein.measures.lanes import absolute, load, maximum, minimum, square_root, store


class DtwRule(NamedTuple):
    """A sample's features are its channels."""

    channels: int | None


class ErpRule(NamedTuple):
    """A sample's features are its channels and the cost of matching it with a gap."""

    channels: int | None


class TweRule(NamedTuple):
    """A sample's features are its channels and the cost of deleting it."""

    channels: int | None


class ErpSavingRule(NamedTuple):
    """Erp on one channel, by half of what matches save over skipping all, counted below zero.

    A sample's features are minus its height above the gap value, and minus its depth below.
    """


class TweSavingRule(NamedTuple):
    """Twe on one channel, counted likewise. Since |x - y| = 2 max(x, y) - x - y, a gap is the max.

    A sample's features are its value, the value before it, and minus half the sum of those two
    and the cost of deleting it.
    """


def gaps(rule: Any, x: Any, upper: int, lower: int, y: Any, j: int) -> Any:
    """What matching costs for two samples of `x`. Like `cell`, it exists only inside kernels."""


def cell(rule: Any, x: Any, i: int, y: Any, j: int, gap: Any, before: Any, memos: Any) -> Any:
    """The cell's cost, from the three `before` it: diagonal, up and left.

    `memos` are the last gap on each diagonal and the cost of its lag, with the main one in the
    middle.
    """


@inlined
def _squared_distances(x: Any, upper: int, lower: int, y: Any, at: int, channels: int) -> Any:
    a, b = load(y, at) - x[upper, 0], load(y, at) - x[lower, 0]
    first, second = a * a, b * b
    for channel in range(1, channels):
        other = load(y, at + channel)
        a, b = other - x[upper, channel], other - x[lower, channel]
        first, second = first + a * a, second + b * b
    return first, second


def _dtw_gaps(rule: Any, x: Any, upper: Any, lower: Any, y: Any, j: Any) -> Any:
    return _squared_distances(x, upper, lower, y, j * _channels(rule), _channels(rule))


def _edit_gaps(rule: Any, x: Any, upper: Any, lower: Any, y: Any, j: Any) -> Any:
    channels = _channels(rule)
    if channels == 1:
        other = load(y, 2 * j)
        return absolute(other - x[upper, 0]), absolute(other - x[lower, 0])
    first, second = _squared_distances(x, upper, lower, y, j * (channels + 1), channels)
    return square_root(first), square_root(second)


@inlined
def _saving(x: Any, i: int, y: Any, j: int) -> Any:
    side = np.uintp(x[i, 1] < 0)
    return maximum(load(y, 2 * j + np.intp(side)), x[i, side])


def _erp_saving_gaps(rule: Any, x: Any, upper: Any, lower: Any, y: Any, j: Any) -> Any:
    return _saving(x, upper, y, j), _saving(x, lower, y, j)


def _twe_saving_gaps(rule: Any, x: Any, upper: Any, lower: Any, y: Any, j: Any) -> Any:
    now, before, share = load(y, 3 * j), load(y, 3 * j + 1), load(y, 3 * j + 2)
    return (
        maximum(now, x[upper, 0]) + maximum(before, x[upper, 1]) + share,
        maximum(now, x[lower, 0]) + maximum(before, x[lower, 1]) + share,
    )


def _dtw_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, gap: Any, before: Any, memos: Any) -> Any:
    diagonal, up, left = before
    return minimum(minimum(up, diagonal), left) + gap


@inlined
def _match_or_skip(rule: Any, x: Any, i: int, y: Any, j: int, gap: Any, before: Any) -> Any:
    diagonal, up, left = before
    channels = _channels(rule)
    across = left + load(y, j * (channels + 1) + channels)
    return minimum(minimum(diagonal + gap, up + x[i, channels]), across)


def _erp_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, gap: Any, before: Any, memos: Any) -> Any:
    return _match_or_skip(rule, x, i, y, j, gap, before)


def _twe_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, gap: Any, before: Any, memos: Any) -> Any:
    last_gaps, lag_costs = memos
    slot = len(lag_costs) // 2 + j - i
    match = gap + load(last_gaps, slot) + broadcast_at(lag_costs, slot)
    store(last_gaps, slot, gap)
    return _match_or_skip(rule, x, i, y, j, match, before)


@inlined
def _match_or_skip_freely(saving: Any, before: Any) -> Any:
    diagonal, up, left = before
    return minimum(minimum(diagonal + saving, up), left)


def _erp_saving_cell(
    rule: Any, x: Any, i: Any, y: Any, j: Any, gap: Any, before: Any, memos: Any
) -> Any:
    return _match_or_skip_freely(gap, before)


def _twe_saving_cell(
    rule: Any, x: Any, i: Any, y: Any, j: Any, gap: Any, before: Any, memos: Any
) -> Any:
    lag_costs = memos[1]
    match = gap + (broadcast_at(lag_costs, len(lag_costs) // 2 + j - i) + x[i, 2])
    return _match_or_skip_freely(match, before)


_PARTS = {
    DtwRule: (_dtw_gaps, _dtw_cell),
    ErpRule: (_edit_gaps, _erp_cell),
    TweRule: (_edit_gaps, _twe_cell),
    ErpSavingRule: (_erp_saving_gaps, _erp_saving_cell),
    TweSavingRule: (_twe_saving_gaps, _twe_saving_cell),
}


@overload(gaps, **INLINED_OVERLOAD)
def _pick_gaps(rule: Any, x: Any, upper: Any, lower: Any, y: Any, j: Any) -> Any:
    return _PARTS[rule.instance_class][0]


@overload(cell, **INLINED_OVERLOAD)
def _pick_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, gap: Any, before: Any, memos: Any) -> Any:
    return _PARTS[rule.instance_class][1]


def _channels(rule: Any) -> Any:
    """The number of channels; where it is 1, a constant."""


@overload(_channels, **INLINED_OVERLOAD)
def _pick_channels(rule: Any) -> Any:
    return (lambda rule: 1) if rule[0] == types.none else (lambda rule: rule.channels)
