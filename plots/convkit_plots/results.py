"""What a result file holds. A run has a study per source, a study has layers, and a layer has a
result per contestant. Units are seconds, bytes and FLOPs; docs/formats.md defines each figure.
"""

import statistics
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Level:
    """A cache level, or memory."""

    name: str
    capacity_bytes: float
    bytes_per_second: float


@dataclass(frozen=True)
class Peer:
    name: str
    version: str | None  # None if it was not installed
    kernels: str = ""
    outdated: bool = False


@dataclass(frozen=True)
class Machine:
    cpu: str
    os: str
    compiler: str
    cores: int
    peak_flops_per_second: float
    levels: tuple[Level, ...]
    ceilings_source: str
    ceilings_date: str


@dataclass
class Result:
    """A contestant that was checked, found right and timed."""

    strategy: str
    detail: str
    is_peer: bool
    is_default: bool
    rel_error: float
    error_bound: float
    estimated: bool
    workspace_bytes: float
    direct_flops: float
    executed_flops: float
    traffic_bytes: float
    measured_traffic_bytes: float | None
    intensity: float
    roof_level: str
    roof_seconds: float
    bound: str
    repetitions: list[float] = field(default_factory=list)

    @cached_property
    def seconds(self) -> float:
        return statistics.median(self.repetitions)

    @cached_property
    def quartiles(self) -> tuple[float, float]:
        """The times between which the middle half of the repetitions lie."""
        if len(self.repetitions) < 2:
            return self.seconds, self.seconds
        low, _, high = statistics.quantiles(self.repetitions, n=4, method="inclusive")
        return low, high

    @property
    def spread(self) -> float | None:
        """Half the distance between the quartiles, over the median; one repetition has none."""
        low, high = self.quartiles
        return (high - low) / 2 / self.seconds if len(self.repetitions) > 1 else None

    @property
    def direct_rate(self) -> float:
        return self.direct_flops / self.seconds

    @property
    def executed_rate(self) -> float:
        return self.executed_flops / self.seconds

    @property
    def roof_fraction(self) -> float:
        return self.roof_seconds / self.seconds


@dataclass(frozen=True)
class Wrong:
    """A contestant that failed its check, and so has no time."""

    strategy: str
    message: str
    is_default: bool


@dataclass
class Layer:
    name: str
    description: str
    count: int
    square_size: int | None  # for a GEMM of two square matrices, neither transposed
    results: list[Result] = field(default_factory=list)
    wrong: list[Wrong] = field(default_factory=list)

    @property
    def ranking(self) -> list[Result]:
        return sorted(self.results, key=lambda result: result.seconds)

    @property
    def fastest(self) -> Result | None:
        return next(iter(self.ranking), None)

    @property
    def default(self) -> Result | None:
        return next((result for result in self.results if result.is_default), None)

    def result(self, strategy: str) -> Result | None:
        return next((result for result in self.results if result.strategy == strategy), None)


@dataclass(frozen=True)
class Declined:
    source: str
    layer: str
    strategy: str
    reason: str


@dataclass
class Run:
    file_name: str
    date: str
    command: str
    version: str
    pass_name: str
    threads: int
    isa: str
    cache_mode: str
    packing_timed: bool
    complete: bool
    machine: Machine
    peers: list[Peer]
    notices: list[str]
    declined: list[Declined]
    sources: dict[str, list[Layer]]

    @property
    def studies(self) -> "list[Study]":
        return [Study(self, source, layers) for source, layers in self.sources.items()]


@dataclass(frozen=True)
class Study:
    """The layers of one source in one run, or some of them."""

    run: Run
    source: str
    layers: list[Layer]

    @property
    def is_gemm(self) -> bool:
        return self.run.pass_name == "gemm"

    @property
    def results(self) -> list[Result]:
        return [result for layer in self.layers for result in layer.results]

    @property
    def is_whole(self) -> bool:
        return len(self.layers) == len(self.run.sources[self.source])
