"""<convkit_net.h> on NumPy arrays, for the ONNX and PyTorch front ends. None of it is public."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple, NoReturn

import numpy as np

from convkit import _library, _workspaces
from convkit._arrays import FLOAT32, Array, address, dense
from convkit._layer import Axes
from convkit._library import (
    ACTIVATIONS,
    InvalidError,
    Options,
    Tuning,
    UnsupportedError,
    check,
    enumerator,
    fail,
    int64,
    library,
)

MAX_RANK = 8

# In the orders of cvk_step_kind, cvk_border and cvk_sampling.
KINDS = (
    None, "input", "constant", "output", "conv", "conv_transpose", "linear", "max_pool",
    "average_pool", "mean", "sum", "largest", "add", "subtract", "multiply", "divide", "maximum",
    "square_root", "clamp", "activate", "batch_norm", "group_norm", "layer_norm", "softmax", "pad",
    "resize", "pixel_shuffle", "concat", "slice", "reshape", "transpose", "expand",
)  # fmt: skip
MODES = {"pad": ("fill", "reflect", "repeat", "wrap"), "resize": ("nearest", "linear", "corners")}


class _Dims(ctypes.Structure):
    _fields_ = (("rank", c_int64), ("at", c_int64 * MAX_RANK))


_STEP_FIELDS: dict[str, Any] = {
    "data": c_void_p,
    **dict.fromkeys(("sizes", "axes"), _Dims),
    **dict.fromkeys(("axis", "begin", "count", "every", "groups", "factor", "mode"), c_int64),
    **dict.fromkeys(("kernel", "stride", "dilation", "output_padding"), c_int64 * 3),
    **dict.fromkeys(("pad_before", "pad_after"), c_int64 * MAX_RANK),
    **dict.fromkeys(("rounds_up", "counts_padding", "activation"), c_int64),
    **dict.fromkeys(("negative_slope", "min", "max", "epsilon", "fill"), c_double),
    "strategy": c_char_p,
    "error_limit": c_double,
}


class _Step(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("kind", c_int64),
        ("name", c_char_p),
        ("inputs", c_int64 * 5),
        ("parts", ctypes.POINTER(c_int64)),
        ("part_count", c_int64),
        *_STEP_FIELDS.items(),
    )


class _Stage(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("step", c_int64),
        ("name", c_char_p),
        ("work", c_char_p),
        ("choice", c_char_p),
        ("flops", c_double),
        ("bytes", c_double),
    )


_library.declare(
    library,
    {
        "net_create": [c_int, c_void_p, c_void_p],
        "net_add": [c_int, c_void_p, c_void_p, c_void_p],
        "net_sizes": [c_int, c_void_p, c_int64, c_void_p],
        "net_finish": [c_int, c_void_p, c_void_p],
        "net_destroy": [None, c_void_p],
        "net_workspace_size": [c_size_t, c_void_p],
        "net_run": [c_int, *[c_void_p] * 4],
        "net_stage_count": [c_int64, c_void_p],
        "net_stage": [c_int, c_void_p, c_int64, c_void_p],
        "net_time": [c_int, *[c_void_p] * 5],
        "net_weight_bytes": [c_size_t, c_void_p],
        "checksum": [c_uint64, c_void_p, c_size_t],
    },
)


class Step(NamedTuple):
    """The arguments of Net.add. A constant's fields are `sizes` and, until finish, `data`."""

    kind: str
    inputs: tuple[int, ...]
    name: str
    fields: dict[str, Any]


class Stage(NamedTuple):
    """A cvk_stage."""

    step: int
    name: str
    work: str
    choice: str
    flops: float
    bytes: float


def checksum(data: Any) -> int:
    """cvk_checksum of anything with a contiguous buffer, such as bytes or an array."""
    octets = np.frombuffer(data, np.uint8)
    return int(library.cvk_checksum(octets.ctypes.data, octets.size))


def _integers(name: str, values: Sequence[int], most: int) -> Axes:
    if len(values) > most:
        raise UnsupportedError(f"{name} has {len(values)} entries, and may have at most {most}")
    return tuple(int64(name, value) for value in values)


def _c_field(kind: str, name: str, value: Any) -> object:
    c_type = _STEP_FIELDS.get(name)
    if c_type is None:
        raise TypeError(f"a step has no field {name!r}")
    if name == "strategy":
        return value.encode() if value else None
    if name == "data":
        return address(value)
    if name == "mode":
        return enumerator(f"the mode of {kind}", value, MODES.get(kind, ()))
    if name == "activation":
        return enumerator(name, value, ACTIVATIONS)
    if c_type is c_double:
        return float(value)
    if c_type is c_int64:
        return int64(name, value)
    if c_type is _Dims:
        return _Dims(len(value), _integers(name, value, MAX_RANK))
    return _integers(name, value, c_type._length_)


def _destroy(net: int) -> None:
    _workspaces.withdraw(net)  # first, while no other network can have this address
    library.cvk_net_destroy(net)


class Net:
    """Owns a cvk_net. One thread adds the steps and finishes it, and then any number may run it.

    `options` stands for error_limit, threads, strategy and isa. `tuning` is a path, or a Tuning
    that several networks share.
    """

    def __init__(
        self,
        error_limit: float | None = None,
        threads: int | None = None,
        tuning: str | os.PathLike[str] | Tuning | None = None,
        strategy: str | None = None,
        isa: str | None = None,
        options: Options | None = None,
    ) -> None:
        if options is None:
            options = _library.options(strategy, threads or 0, isa, error_limit)
        chosen = Options.from_buffer_copy(options)
        if tuning is not None:
            tuning = tuning if isinstance(tuning, Tuning) else Tuning(tuning)
            chosen.tuning = tuning.address
        self._lent = options, tuning  # the library reads their strings and choices in finish
        made = c_void_p()
        check(library.cvk_net_create(byref(chosen), byref(made)))
        self._address = made.value or 0
        # A daemon thread may still be running it while the interpreter exits.
        weakref.finalize(self, _destroy, self._address).atexit = False
        self.steps: list[Step] = []  # value v is the result of steps[v - 1]
        self.input_sizes: list[Axes] = []
        self.output_sizes: list[Axes] = []
        self.workspace_size = 0
        self._input_array = self._output_array = c_void_p * 0

    def add(self, kind: str, *inputs: int, name: str = "", **fields: Any) -> int:
        """Appends a step, and returns its value. The inputs of "concat" are its parts."""
        if "data" in fields:
            fields["data"] = dense(name or kind, fields["data"], tuple(fields.get("sizes", ())))
        step = _Step(
            ctypes.sizeof(_Step),
            enumerator("kind", kind, KINDS),
            name.encode(errors="replace"),
            **{field: _c_field(kind, field, value) for field, value in fields.items()},
        )
        if kind == "concat":
            step.parts = (c_int64 * len(inputs))(*_integers("parts", inputs, len(inputs)))
            step.part_count = len(inputs)
        else:
            step.inputs = _integers("inputs", inputs, len(step.inputs))
        value = c_int64()
        check(library.cvk_net_add(self._address, byref(step), byref(value)))
        self.steps.append(Step(kind, inputs, name, fields))
        if kind == "input":
            self.input_sizes.append(self.sizes(value.value))
        elif kind == "output":
            self.output_sizes.append(self.sizes(inputs[0]))
        return value.value

    def constant(self, array: Array, name: str = "") -> int:
        """The array must stay as it is until finish returns."""
        return self.add("constant", name=name, sizes=np.shape(array), data=array)

    def sizes(self, value: int) -> Axes:
        sizes = _Dims()
        check(library.cvk_net_sizes(self._address, int64("value", value), byref(sizes)))
        return tuple(sizes.at[: sizes.rank])

    def finish(self, like: "Net | None" = None) -> None:
        """Readies it to run. Packed weights that `like` has too are shared."""
        check(library.cvk_net_finish(self._address, like and like._address))
        for step in self.steps:
            step.fields.pop("data", None)
        self._input_array = c_void_p * len(self.input_sizes)
        self._output_array = c_void_p * len(self.output_sizes)
        self.workspace_size = int(library.cvk_net_workspace_size(self._address))
        _workspaces.enrol(self._address, self.workspace_size)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        inputs, outputs = self._tensors(arrays)
        self.run_at([*map(address, inputs)], [*map(address, outputs)])
        return outputs

    def run_at(
        self,
        inputs: Sequence[int | None],
        outputs: Sequence[int | None],
        seconds: "ctypes.Array[c_double] | None" = None,
    ) -> None:
        """Runs on the addresses of dense tensors, whose sizes the caller has checked."""
        try:
            sources, results = self._input_array(*inputs), self._output_array(*outputs)
        except IndexError:
            raise InvalidError("the network is unfinished, or was given too many tensors") from None
        workspace, idle = _workspaces.borrow(self.workspace_size)
        if seconds is None:
            status = library.cvk_net_run(self._address, sources, results, workspace.address)
        else:
            status = library.cvk_net_time(
                self._address, sources, results, workspace.address, seconds
            )
        idle.append(workspace)
        if status:
            fail(status)

    def time(self, arrays: Sequence[Array]) -> list[float]:
        """Runs once, and returns the seconds that each stage took."""
        inputs, outputs = self._tensors(arrays)
        seconds = (c_double * library.cvk_net_stage_count(self._address))()
        self.run_at([*map(address, inputs)], [*map(address, outputs)], seconds)
        return list(seconds)

    def stages(self) -> list[Stage]:
        return [self._stage(index) for index in range(library.cvk_net_stage_count(self._address))]

    @property
    def weight_bytes(self) -> int:
        return int(library.cvk_net_weight_bytes(self._address))

    def _stage(self, index: int) -> Stage:
        stage = _Stage(ctypes.sizeof(_Stage))
        check(library.cvk_net_stage(self._address, index, byref(stage)))
        texts = (stage.name, stage.work, stage.choice)
        name, work, choice = (text.decode(errors="replace") for text in texts)
        return Stage(stage.step, name, work, choice, stage.flops, stage.bytes)

    def _tensors(self, arrays: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        sizes = self.input_sizes
        if len(arrays) != len(sizes):
            raise InvalidError(f"the network takes {len(sizes)} inputs, not {len(arrays)}")
        inputs = [dense(f"input {i}", array, sizes[i]) for i, array in enumerate(arrays)]
        return inputs, [np.empty(shape, FLOAT32) for shape in self.output_sizes]

    def __reduce__(self) -> NoReturn:
        raise TypeError("a network cannot be copied or pickled; make another")
