"""The charts that most lessons need. Each fits a desk and a phone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from convkit_plots import lettering, scales, style, units
from convkit_plots.intervals import Interval
from convkit_plots.sheet import MARGIN, SMALL, WHISKER, Canvas, Key

Chart: TypeAlias = Callable[[Canvas], None]  # draws at canvas.bottom, and moves that down

# For things that are not strategies, whose looks are style.look(name). In Paul Tol's colours.
PALETTE = (
    style.Look("#332288", "o"),
    style.Look("#CC6677", "s"),
    style.Look("#117733", "^"),
    style.Look("#B8A135", "D"),
    style.Look("#44AA99", "v"),
    style.Look("#882255", "p"),
    style.Look("#777777", "h"),
)
_Y_LABELS = 0.62  # inches, left of a plot
_OUTLINE = [withStroke(linewidth=2, foreground="white")]  # so that a line shows on a dark bar
_MARK: dict[str, Any] = {"color": style.INK, "linewidth": 0.9, "linestyle": (0, (4, 2))}
_HATCH: dict[str, Any] = {"fill": False, "hatch": "////", "edgecolor": "white", "linewidth": 0}


@dataclass(frozen=True)
class Bar:
    label: str
    value: Interval  # Interval(x) for a figure that has none
    colour: str = PALETTE[0].colour
    hatched: float = 0  # the share of it, at its end, that is set apart
    estimated: bool = False
    mark: float | None = None  # where the chart's dashed line crosses it, if not at its own value


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[tuple[float, Interval]]
    look: style.Look


@dataclass(frozen=True)
class Mark:
    """A dashed line at a value, such as the peak."""

    label: str
    value: float


@dataclass(frozen=True)
class Scale:
    label: str  # with the unit
    log: bool = False
    ticks: Sequence[float] = ()  # chosen for you if there are none
    shown: Callable[[float], str] = scales.plain


def swatch(label: str, colour: str) -> Key:
    return Key(label, {"linestyle": "none", "marker": "s", "markersize": 7, "color": colour})


def bars(
    rows: Sequence[Bar | str],
    label: str,
    mark: Mark | None = None,
    shown: Callable[[float], str] = units.digits,
) -> Chart:
    """Level bars from zero. A string among them heads those that follow. The figure at a bar's end
    is always its length, as `shown` words it."""

    def draw(canvas: Canvas) -> None:
        canvas.key_row([Key(mark.label, _MARK)] if mark else [])
        drawn = [(i, row) for i, row in enumerate(rows) if isinstance(row, Bar)]
        left = max(lettering.inches(bar.label, SMALL) for _, bar in drawn) + 0.12
        left, pitch = min(left, canvas.inner * 0.45), 0.24
        width, top = canvas.inner - left - 0.1, canvas.bottom
        axes = canvas.axes(MARGIN + left, top, width, pitch * len(rows))
        for i, row in enumerate(rows):
            is_head = isinstance(row, str)
            text, room = (row, canvas.inner) if isinstance(row, str) else (row.label, left - 0.08)
            text = lettering.shortened(text, room, SMALL, is_head)
            canvas.text(
                MARGIN, top + i * pitch + 0.05, text, weight="bold" if is_head else "normal"
            )
        marks = [(bar.mark or mark.value) if mark else 0 for _, bar in drawn]
        end = max(1.03 * value for value in (*marks, *(bar.value.high for _, bar in drawn)))
        for (i, bar), line in zip(drawn, marks, strict=True):
            text = units.about(bar.estimated) + shown(bar.value.value)
            text_share = (lettering.inches(text, SMALL) + 0.1) / width
            is_crossed = 0 < line - bar.value.high < 1.1 * text_share * end
            start = line if is_crossed else bar.value.high
            axes.barh(i, bar.value.value, height=0.68, color=bar.colour)
            if bar.hatched:
                back = -bar.hatched * bar.value.value
                axes.barh(i, back, height=0.68, left=bar.value.value, **_HATCH)
            axes.plot([bar.value.low, bar.value.high], [i, i], path_effects=_OUTLINE, **WHISKER)
            axes.annotate(
                lettering.literal(text),
                (start, i),
                (4, 0),
                textcoords="offset points",
                va="center",
                bbox={"color": "white", "pad": 0.6},
            )
            end = max(end, start / (1 - text_share))
        if mark:
            places = [i for i, _ in drawn]  # and not across the headings
            axes.vlines(marks, [i - 0.5 for i in places], [i + 0.5 for i in places], **_MARK)
        axes.set(xlim=(0, end or 1), ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(int(width * 1.4) + 1, steps=[1, 2, 5, 10]))
        axes.spines["left"].set_visible(False)
        canvas.bottom += pitch * len(rows) + 0.45

    return draw


def plot_size(canvas: Canvas) -> tuple[float, float]:
    """Of the axes of plot_area(), in inches."""
    return canvas.inner - _Y_LABELS - 0.1, 2.7 if canvas.is_narrow else 3.4


def plot_area(canvas: Canvas, x: Scale, y: Scale, xs: Sequence[float], ys: Sequence[float]) -> Axes:
    """Axes that hold these values, for a chart of your own. A linear y starts at zero."""
    width, height = plot_size(canvas)
    axes = canvas.axes(MARGIN + _Y_LABELS, canvas.bottom + 0.05, width, height)
    canvas.bottom += height + 0.5
    axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
    room = 0.04 * (max(xs) - min(xs)) or 1
    x_limits = scales.padded(xs, 1.2, 2) if x.log else (min(xs) - room, max(xs) + room)
    y_limits = scales.padded(ys, 1.3) if y.log else (0, 1.08 * max(ys) or 1)
    axes.set(xlabel=x.label, ylabel=y.label, xlim=x_limits, ylim=y_limits)
    for axis, scale, (low, high), most in (
        (axes.xaxis, x, x_limits, width / 0.55),
        (axes.yaxis, y, y_limits, height / 0.35),
    ):
        ticks = list(scale.ticks or (scales.log_ticks(low, high, most) if scale.log else []))
        if not ticks:
            round_values = MaxNLocator(int(most), steps=[1, 2, 5, 10]).tick_values(low, high)
            ticks = [float(tick) for tick in round_values if low <= tick <= high]
        scales.set_ticks(axis, ticks, scale.shown)
    axes.grid()
    return axes


def curves(
    lines: Sequence[Curve],
    x: Scale,
    y: Scale,
    level: Mark | None = None,
    edges: Sequence[Mark] = (),
) -> Chart:
    """`level` is a line across, named in the key. `edges` are upright, and named at their tops."""

    def look(curve: Curve) -> dict[str, Any]:
        colour, marker = curve.look
        return {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 1.3}

    def draw(canvas: Canvas) -> None:
        keys = [Key(curve.label, look(curve)) for curve in lines]
        canvas.key_row([*keys, Key(level.label, _MARK)] if level else keys)
        canvas.bottom += 0.2 if edges else 0.05
        xs = [at for curve in lines for at, _ in curve.points]
        ys = [end for curve in lines for _, v in curve.points for end in (v.low, v.high)]
        axes = plot_area(canvas, x, y, xs, [*ys, level.value] if level else ys)
        for curve in lines:
            places, values = [at for at, _ in curve.points], [v for _, v in curve.points]
            axes.plot(places, [v.value for v in values], **look(curve))
            lows, highs = [v.low for v in values], [v.high for v in values]
            axes.vlines(places, lows, highs, colors=curve.look.colour, linewidth=0.8)
        if level:
            axes.axhline(level.value, **_MARK)
        for edge in (edge for edge in edges if min(xs) <= edge.value <= max(xs)):
            axes.axvline(edge.value, color=style.MUTED, linewidth=0.9, linestyle=":")
            top = axes.get_xaxis_transform()
            axes.text(edge.value, 1.015, edge.label, ha="center", color=style.MUTED, transform=top)

    return draw


def panels(*charts: Chart) -> Chart:
    """One under the other."""

    def draw(canvas: Canvas) -> None:
        for chart in charts:
            chart(canvas)

    return draw
