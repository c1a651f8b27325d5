"""Axes with plain labels, and no more of them than fit."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullLocator

# Round values within a power of ten, by the least ratio between neighbours.
STEPS = {1.33: (1, 1.5, 2, 3, 5, 7), 2: (1, 2, 5), 3: (1, 3)}


def padded(values: Iterable[float], factor: float, least_span: float = 4) -> tuple[float, float]:
    """Limits that hold the positive values with room to spare."""
    positive = [value for value in values if value > 0] or [1.0]
    low, high = min(positive) / factor, max(positive) * factor
    widen = math.sqrt(max(1.0, least_span * low / high))
    return low / widen, high * widen


def log_ticks(low: float, high: float, most: float, base: int = 10) -> list[float]:
    """The densest round values between the limits that are at least 1/most of the axis apart."""
    powers = range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
    least_ratio = (high / low) ** (1 / most)
    for ratio, steps in STEPS.items():
        if base == 10 and ratio >= least_ratio:
            ticks = [step * 10.0**power for power in powers for step in steps]
            break
    else:
        stride = math.ceil(math.log(least_ratio, base))
        ticks = [float(base) ** power for power in powers if power % stride == 0]
    return [tick for tick in ticks if low <= tick <= high]


def set_round_ticks(axis: Axis, most: float) -> None:
    """On a linear axis."""
    axis.set_major_locator(MaxNLocator(int(most), steps=[1, 2, 5, 10]))


def plain(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e6 else f"{value:g}"


def set_ticks(axis: Axis, ticks: list[float], label: Callable[[float], str] = plain) -> None:
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FixedFormatter([label(tick) for tick in ticks]))
    axis.set_minor_locator(NullLocator())


def set_broken_log(axes: Axes, empty: tuple[float, float], most: float) -> None:
    """Makes the x axis logarithmic within its limits, less an empty stretch if that is long."""
    (low, high), (start, end) = axes.get_xlim(), empty
    if end < 2 * start:
        axes.set_xscale("log")
        set_ticks(axes.xaxis, log_ticks(low, high, most))
        return
    left, right = math.log(start / low), math.log(high / end)
    cut = (left + right) / most
    logs, places = np.log([low, start, end, high]), np.cumsum([0, left, cut, right])

    def forward(x: Any) -> Any:
        return np.interp(np.log(np.maximum(x, low)), logs, places)

    axes.set_xscale("function", functions=(forward, lambda x: np.exp(np.interp(x, places, logs))))
    ticks = log_ticks(low, high, most * math.log(high / low) / places[-1])
    set_ticks(axes.xaxis, [tick for tick in ticks if not start < tick < end])
    across = (left + cut / 2) / places[-1]
    slashes = [across - 0.06 / most, across + 0.06 / most]
    mark: dict[str, Any] = {"marker": [(-1, -2), (1, 2)], "markersize": 8, "linestyle": "none"}
    axes.plot(slashes, [0, 0], color="black", transform=axes.transAxes, clip_on=False, **mark)
