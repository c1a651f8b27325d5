"""The plans of the one-call functions. Planning takes longer than a small convolution, so the most
recent plans are kept. They hold no weights, and so any thread may use them."""

import functools
from typing import Any

from convkit._library import library
from convkit._plan import Plan

MOST_PLANS = 256
_NAMES = (
    "x_shape", "w_shape", "for_pass", "stride", "padding", "dilation", "groups", "transposed",
    "output_padding", "clamp", "strategy", "threads", "isa", "error_limit",
)  # fmt: skip


def _new_plan(arguments: tuple[Any, ...]) -> Plan:
    return Plan(**dict(zip(_NAMES, arguments, strict=True)), training=True)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, int | float | str)


@functools.lru_cache(MOST_PLANS, typed=True)
def _kept_plan(defaults: int, *arguments: object) -> Plan | None:
    return _new_plan(arguments) if _is_constant(arguments) else None


def plan_for(*arguments: Any) -> Plan:
    """The arguments are Plan's, in the order of _NAMES."""
    try:
        plan = _kept_plan(library.cvk_python_defaults(), *arguments)
    except TypeError:  # a list or an array, which cannot be a key
        plan = None
    return plan or _new_plan(arguments)
