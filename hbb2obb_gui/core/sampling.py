"""Samples that are the same on every run."""

import math
from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")


def spread(items: Sequence[_T], count: int) -> list[_T]:
    """At most `count` of them, from all over the list."""
    return list(items[:: math.ceil(len(items) / count) or 1])
