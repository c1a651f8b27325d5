"""The inner loop's assembly, its use of the core's ports, and tiles of other shapes."""

from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator

from convkit_lessons import assembly
from convkit_lessons.assembly import Instruction, Loop, port_cycles
from convkit_lessons.charts import PALETTE, Bar, Chart, Mark, bars, swatch
from convkit_lessons.compare import Comparison
from convkit_lessons.findings import Findings, Trial
from convkit_plots import lettering, style, units
from convkit_plots.fields import Fields
from convkit_plots.intervals import Interval
from convkit_plots.sheet import MARGIN, SMALL, Canvas

ARITHMETIC, LOADS, SPILT, REST = (PALETTE[i].colour for i in (0, 4, 1, 6))
LIBRARY = style.look("convkit").colour
PEAK = Mark("the peak: FMAs alone", 100)
AGREES = 1.1  # what is expected, if it is within this factor of what is measured


@dataclass(frozen=True)
class Tile:
    """An entry of the trial. All of them do the same number of products."""

    trial: Trial
    row: Fields

    @property
    def name(self) -> str:
        return self.row.text("name")

    @property
    def rows(self) -> int:
        return int(self.row.positive("rows"))

    @property
    def vectors(self) -> int:
        return int(self.row.positive("vectors"))

    @property
    def sums(self) -> int:
        return self.rows * self.vectors

    @property
    def registers(self) -> int:
        return self.sums + self.vectors + 1

    @property
    def fits(self) -> bool:
        return self.registers <= self.trial.count("registers")

    @property
    def cycles(self) -> Interval:
        """Of a step. The clock's entry takes one cycle for each product."""
        return self.trial.compare("clock", self.name).speedup.times(self.sums)

    @property
    def share(self) -> Interval:
        """Of the peak."""
        return self.against("FMAs").speedup

    @property
    def percent(self) -> str:
        return f"{self.share.value:.0%}"

    @property
    def loop(self) -> Loop | None:
        """If it was found, and is made of whole steps."""
        lines = self.row.texts("assembly") if "assembly" in self.row else []
        loop = Loop([Instruction.parse(line) for line in lines], self.sums)
        return loop if loop.steps else None

    @property
    def predicted(self) -> float:
        """llvm-mca's cycles for a step, or 0."""
        cycles = self.row.optional(Fields.number, "predicted_cycles", 0.0)
        return cycles / self.loop.steps if self.loop else 0

    def against(self, other: "Tile | str") -> Comparison:
        return self.trial.compare(self.name, other if isinstance(other, str) else other.name)

    def __str__(self) -> str:
        return f"{self.rows}×{self.vectors}"


def facts(findings: Findings) -> dict[str, object]:
    trial = findings.group("loops")[0]
    tiles = {row.text("name"): Tile(trial, row) for row in findings.rows("loops")}
    library, loads = tiles["library"], tiles["loads"]
    shapes = [tile for name, tile in tiles.items() if name[0].isdigit()]
    fmas = tiles["FMAs"].cycles.times(library.sums / tiles["FMAs"].sums)
    loading = loads.cycles.times((library.rows + library.vectors) / (loads.rows + loads.vectors))
    rate, latency = library.sums / fmas.value, tiles["1x1"].cycles.value
    units_of_fma = max(1, round(rate))
    enough = units_of_fma * max(1, round(latency))
    model = findings.rows("model")[0] if library.predicted else None
    ports = _busy_ports(model, library.loop) if model and library.loop else {}
    charged = max(map(_arithmetic, ports.values()), default=0)
    charts = {
        "step": _step_chart(library, fmas, loading),
        "shapes": _shapes_chart(library, shapes, enough),
        "pairs": _pairs_chart(tiles),
    }
    return {
        "trial": trial,
        "tiles": tiles,
        "library": library,
        "contents": _contents(library.loop) if library.loop else [],
        "hertz": trial.count("products") / trial["clock"].seconds,
        "peak": 2 * trial.count("lanes") * trial.count("products") / trial["FMAs"].seconds,
        "fmas": fmas.value,
        "loading": loading.value,
        "rate": rate,
        "units_of_fma": units_of_fma,
        "is_blurred": abs(rate / units_of_fma - 1) > AGREES - 1,
        "latency": latency,
        "enough": enough,
        "model": model,
        "agrees": 1 / AGREES <= library.predicted / library.cycles.value <= AGREES,
        "too_quick": library.predicted < fmas.value / AGREES,
        "too_slow": charged > library.cycles.value * AGREES,
        "busiest": max((sum(kinds.values()) for kinds in ports.values()), default=0),
        "shapes": shapes,
        "fitting": [tile for tile in shapes if tile.fits][-1],
        "spilling": next(tile for tile in shapes if not tile.fits),
        "largest": shapes[-1],
        "paired": tiles.get("library paired", tiles["own paired"]),
        "charts": charts | ({"ports": _ports_chart(ports)} if ports else {}),
    }


def _contents(loop: Loop) -> list[str]:
    """Such as "96 FMAs", the commonest first."""
    counts = loop.counts
    others = counts.pop(assembly.OTHER, 0)
    named = [units.counted(n, kind) for kind, n in counts.most_common()]
    return [*named, f"{others} for addresses and counting"]


def _busy_ports(model: Fields, loop: Loop) -> dict[str, dict[str, float]]:
    """In cycles a step, without the ports that are nearly idle."""
    ports = port_cycles(model.texts("report"))
    most = max(sum(kinds.values()) for kinds in ports.values())
    return {
        name: {kind: cycles / loop.steps for kind, cycles in kinds.items()}
        for name, kinds in ports.items()
        if sum(kinds.values()) >= most / 20
    }


def _arithmetic(kinds: dict[str, float]) -> float:
    return sum(kinds.get(kind, 0) for kind in (assembly.FMA, assembly.MULTIPLY, assembly.ADD))


def _step_chart(library: Tile, fmas: Interval, loading: Interval) -> Chart:
    rows: list[Bar | str] = [
        "Measured",
        Bar(f"{library.rows + library.vectors} loads alone", loading, LOADS),
        Bar(f"{library.sums} FMAs alone", fmas, ARITHMETIC),
        Bar("the whole step", library.cycles, LIBRARY),
    ]
    if library.predicted:
        rows += ["By llvm-mca's model", Bar("the whole step", Interval(library.predicted), REST)]
    return bars(rows, "cycles for a step")


def _ports_chart(ports: dict[str, dict[str, float]]) -> Chart:
    colours = {"arithmetic": ARITHMETIC, "loads": LOADS, "all else": REST}

    def parts(kinds: dict[str, float]) -> list[float]:
        busy = [_arithmetic(kinds), kinds.get(assembly.LOAD, 0)]
        return [*busy, sum(kinds.values()) - sum(busy)]

    def draw(canvas: Canvas) -> None:
        canvas.key_row([swatch(label, colour) for label, colour in colours.items()])
        left, pitch = max(lettering.inches(name, SMALL) for name in ports) + 0.12, 0.22
        width = canvas.inner - left - 0.1
        axes = canvas.axes(MARGIN + left, canvas.bottom, width, pitch * len(ports))
        for i, (name, kinds) in enumerate(ports.items()):
            canvas.text(MARGIN, canvas.bottom + i * pitch + 0.04, name)
            end = 0.0
            for part, colour in zip(parts(kinds), colours.values(), strict=True):
                if part > 1e-9:
                    axes.barh(i, part, height=0.68, left=end, color=colour)
                end += part
            axes.annotate(f"{end:.1f}", (end, i), (4, 0), textcoords="offset points", va="center")
        most = max(sum(kinds.values()) for kinds in ports.values()) / (1 - 0.4 / width)
        axes.set(xlim=(0, most), ylim=(len(ports) - 0.5, -0.5), yticks=[])
        axes.set_xlabel("busy cycles in a step")
        axes.xaxis.set_major_locator(MaxNLocator(int(width * 1.4) + 1, steps=[1, 2, 5, 10]))
        axes.spines["left"].set_visible(False)
        canvas.bottom += pitch * len(ports) + 0.45

    return draw


def _rates(rows: list[Bar | str]) -> Chart:
    return bars(rows, "rate (% of the peak)", PEAK, lambda percent: f"{percent:.0f}%")


def _shapes_chart(library: Tile, shapes: list[Tile], enough: int) -> Chart:
    def bar(tile: Tile, colour: str) -> Bar:
        return Bar(f"{tile}: {units.counted(tile.sums, 'sum')}", tile.share.times(100), colour)

    fitting = [tile for tile in shapes if tile.fits]
    groups = {
        "Too few sums to hide the latency": [bar(t, REST) for t in fitting if t.sums < enough],
        "Enough sums, and few enough to fit": [
            *(bar(t, ARITHMETIC) for t in fitting if t.sums >= enough),
            Bar(f"the library's {library}", library.share.times(100), LIBRARY),
        ],
        "Too many for the registers": [bar(t, SPILT) for t in shapes if not t.fits],
    }
    rows: list[Bar | str] = []
    for head, group in groups.items():
        rows += [head, *group] if group else []
    return _rates(rows)


def _pairs_chart(tiles: dict[str, Tile]) -> Chart:
    def bar(name: str, label: str, colour: str) -> Bar:
        return Bar(label.format(tiles[name]), tiles[name].share.times(100), colour)

    rows: list[Bar | str] = ["Plain products", bar("library", "the library's {}", LIBRARY)]
    rows += ["Paired products", bar("pairs", "arithmetic alone", REST)]
    rows.append(bar("own paired", "the lesson's {}", ARITHMETIC))
    if "library paired" in tiles:
        rows.append(bar("library paired", "the library's {}", LIBRARY))
    return _rates(rows)
