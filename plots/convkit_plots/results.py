"""What a result file holds. A run has a study per source, a study has layers, and a layer has a
result per contestant. Units are seconds, bytes and FLOPs; docs/formats.md defines each figure.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from convkit_plots.advice import Recommendation
from convkit_plots.fields import Count, Positive
from convkit_plots.intervals import MARGIN, TIED, Interval, judge
from convkit_plots.onnx_models import OnnxModel

FP32 = "fp32"


@dataclass(frozen=True)
class Level:
    """A cache level, or memory."""

    name: str
    capacity_bytes: float
    bytes_per_second: Positive


@dataclass(frozen=True)
class Peer:
    name: str
    version: str | None  # None if it was not installed
    kernels: str = ""
    outdated: bool = False


@dataclass(frozen=True)
class Machine:
    identity: str  # the same for machines whose times may be added
    cpu: str
    os: str
    compiler: str
    cores: int
    peak_flops_per_second: float
    levels: tuple[Level, ...]
    ceilings_source: str
    ceilings_date: str
    other_peaks: dict[str, float] = field(default_factory=dict)  # by arithmetic; 0 if unknown

    @property
    def peaks(self) -> dict[str, float]:
        """Those that are known, by arithmetic."""
        known = {name: peak for name, peak in self.other_peaks.items() if peak}
        return {FP32: self.peak_flops_per_second} | known


@dataclass
class Result:
    """A contestant that was checked, found right and timed."""

    strategy: str
    detail: str
    is_peer: bool
    is_plugin: bool
    is_default: bool
    cache_mode: str
    rel_error: float
    error_bound: Positive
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
    time: Interval  # the median
    rounds: int
    confidence: float
    standing: str  # winner, tied or slower
    speedups: dict[str, Interval]  # over each peer
    activities: dict[str, float]
    arithmetic: str = FP32  # the coarsest that it multiplies in
    is_limited_default: bool = False  # the library's choice under the run's limit on error
    needed_flops: float | None = None  # without idle lanes and transforms, if the file has them
    breakdown: dict[str, float] = field(default_factory=dict)  # of the time, if it was examined

    @property
    def seconds(self) -> float:
        return self.time.value

    @property
    def rate(self) -> Interval:
        """Direct-equivalent GFLOP/s."""
        work, ends = self.direct_flops / 1e9, self.time.ends
        return Interval(work / self.seconds, ends and (work / ends[1], work / ends[0]))

    @property
    def is_ours(self) -> bool:
        return not self.is_peer and not self.is_plugin

    @property
    def has_roof(self) -> bool:
        return self.bound != "unknown"

    @property
    def is_above_roof(self) -> bool:
        return self.roof_fraction > 1

    @property
    def counts_overheads(self) -> bool:
        """Whether its roof counts idle lanes and transforms as work, as in older files."""
        return self.needed_flops is None

    @property
    def roof_flops(self) -> float:
        return self.executed_flops if self.needed_flops is None else self.needed_flops

    @property
    def roof_intensity(self) -> float:
        """The FLOPs that its roof counts, for each byte at the level that limits it most."""
        return self.intensity * self.roof_flops / (self.executed_flops or 1)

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
    count: Count
    square_size: int | None  # for a GEMM of two square matrices, neither transposed
    index: int  # in the whole study
    curve: str  # its name apart from a sweep
    sweep_value: str
    results: list[Result]
    wrong: list[Wrong]
    explanation: str = "No contestant gave a right result."
    cause: str = ""
    diagnosis: str = ""  # of the examined contestant's distance from its roof
    examined: Result | None = None
    margin: float = MARGIN  # that a speedup on it must clear
    declined: list[tuple[str, str]] = field(default_factory=list)  # strategies, and their reasons

    @property
    def ranking(self) -> list[Result]:
        return sorted(self.results, key=lambda result: result.seconds)

    @property
    def fastest(self) -> Result | None:
        return next(iter(self.ranking), None)

    @property
    def leaders(self) -> list[Result]:
        """The outright winner, or those that tie."""
        return [result for result in self.ranking if result.standing != "slower"]

    @property
    def plain_default(self) -> Result | None:
        return next((result for result in self.results if result.is_default), None)

    @property
    def limited_default(self) -> Result | None:
        return next((result for result in self.results if result.is_limited_default), None)

    @property
    def default(self) -> Result | None:
        """The library's own choice: under the limit on error, if the run has one."""
        return self.limited_default or self.plain_default

    @property
    def default_loses(self) -> bool:
        return self.default is not None and self.default.standing == "slower"

    @property
    def has_fault(self) -> bool:
        return bool(self.wrong) or any(result.is_above_roof for result in self.results)

    def result(self, strategy: str) -> Result | None:
        return next((result for result in self.results if result.strategy == strategy), None)

    def ties(self, result: Result, peer: Result) -> bool:
        return judge(result.speedups[peer.strategy], self.margin) is TIED


@dataclass(frozen=True)
class Skipped:
    """Operations of a source that convkit cannot study: the first one's name, and how many."""

    source: str
    name: str
    reason: str
    count: Count


@dataclass(frozen=True)
class Shard:
    study_id: str
    index: int
    total: int


@dataclass(frozen=True)
class Sweep:
    field: str
    values: list[str]

    @property
    def changes_roofs(self) -> bool:
        return self.field in ("threads", "isa")


@dataclass(frozen=True)
class ModelTiming:
    way: str
    memory_format: str
    time: Interval
    speedup: Interval
    rel_error: float


@dataclass(frozen=True)
class WholeModel:
    framework: str
    rounds: Count
    timings: list[ModelTiming]  # the first is the one that the speedups are over
    notes: list[str]


@dataclass
class Run:
    file_name: str
    host: str
    date: str
    command: str
    version: str
    pass_name: str
    threads: Count
    isa: str
    cache_mode: str
    packing_timed: bool
    complete: bool
    machine: Machine
    peers: list[Peer]
    notices: list[str]
    warnings: list[str]  # those of the notices that cast doubt
    skipped: list[Skipped]
    shard: Shard | None
    sweep: Sweep | None
    sources: dict[str, list[Layer]]
    source_sizes: Counter[str]  # how many layers each should have
    shard_faults: list[str] = field(default_factory=list)  # missing and repeated ones
    lacks_shards: bool = False  # some of its study were not given, not even from another machine
    whole_model: WholeModel | None = None
    error_limit: float = 0  # or none
    onnx_models: list[OnnxModel] = field(default_factory=list)
    recommendations: list[Recommendation] = field(default_factory=list)

    @property
    def studies(self) -> "list[Study]":
        return [Study(self, source, layers) for source, layers in self.sources.items()]


@dataclass(frozen=True)
class Study:
    """The layers of one source in one run, or some of them. In a sweep, those of every value."""

    run: Run
    source: str
    layers: list[Layer]
    part: str = ""  # says which, if they are only some

    @property
    def is_gemm(self) -> bool:
        return self.run.pass_name == "gemm"

    @property
    def is_network(self) -> bool:
        """Whether there are times to add up."""
        return len(self.all_layers) > 1 and not self.is_gemm and not self.run.sweep

    @cached_property
    def results(self) -> list[Result]:
        return [result for layer in self.layers for result in layer.results]

    @property
    def all_layers(self) -> list[Layer]:
        return self.run.sources[self.source]

    @property
    def whole(self) -> "Study":
        return Study(self.run, self.source, self.all_layers)

    @property
    def is_partial(self) -> bool:
        """Whether the run lacks some of the source's layers."""
        return len(self.all_layers) < self.run.source_sizes[self.source]
