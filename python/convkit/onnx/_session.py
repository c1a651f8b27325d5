"""InferenceSession: the checks of a call, and the short way for a call that is like the last."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from convkit._arrays import FLOAT32
from convkit._layer import Axes
from convkit._library import InvalidError, Tuning
from convkit._net import Net
from convkit.onnx import _runtime, _stages
from convkit.onnx._model import Model, Source
from convkit.onnx._program import Leg, Program
from convkit.onnx._signature import Input, NodeArg, describe
from convkit.onnx._stages import Stage
from convkit.onnx._translation import Unseen, UnseenError


class _Shortcut(NamedTuple):
    """A network that is the whole model, for inputs of these sizes."""

    inputs: tuple[tuple[str, Axes], ...]
    net: Net


class InferenceSession:
    """Runs an ONNX model, as onnxruntime.InferenceSession does. Threads may share one.

    `error_limit` and `tuning` are as for convkit.Plan, and hold for each layer. `threads` is the
    most that a call uses; without it, the intra_op_num_threads of `sess_options` count. The rest of
    those, and the providers, serve the nodes that convkit leaves to ONNX Runtime. If that is not
    installed, such a node raises convkit.UnsupportedError.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        *,
        error_limit: float | None = None,
        threads: int | None = None,
        tuning: str | os.PathLike[str] | None = None,
    ) -> None:
        if threads is None and sess_options is not None:
            threads = sess_options.intra_op_num_threads
        loaded = None if tuning is None else Tuning(tuning)
        self._options: dict[str, Any] = {
            "error_limit": error_limit,
            "threads": threads,
            "tuning": loaded,
        }
        Net(**self._options)  # A wrong option is reported now, and not by the first call.
        self._settings = _runtime.Settings(sess_options, providers, provider_options, threads or 0)
        folder = ""
        with contextlib.suppress(AttributeError, RuntimeError):  # no options, or no such entry
            folder = sess_options.get_session_config_entry(_runtime.FOLDER_KEY)

        self._model = model = Model(path_or_bytes, folder)
        self._inputs = {name: Input(info) for name, info in (model.inputs | model.optional).items()}
        self._output_names = model.output_names
        self._program = Program(model, self._options, self._settings)
        self._overriding: dict[frozenset[str], Program] = {}  # by the defaults that are replaced
        self._shortcut: _Shortcut | None = None
        with contextlib.suppress(UnseenError):
            self._prepare()

    def _prepare(self) -> None:
        """If the sizes are fixed, the first call need not wait, and the weights can go."""
        model, unseen = self._model, {}
        for name in model.inputs:
            each: Any = self._inputs[name]
            if not each.is_static:
                return
            unseen[name] = Unseen(tuple(each.sizes), each.dtype)
        leg = self._program.leg(self._program.start, unseen)
        if not leg.next:
            model.constants = {n: a for n, a in model.constants.items() if n in self._output_names}

    def get_inputs(self) -> list[NodeArg]:
        return [describe(info) for info in self._model.inputs.values()]

    def get_outputs(self) -> list[NodeArg]:
        return [describe(info) for info in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [describe(info) for info in self._model.optional.values()]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs, or all of them, as new arrays."""
        shortcut = self._shortcut
        if shortcut and len(input_feed) == len(shortcut.inputs):
            arrays = []
            for name, shape in shortcut.inputs:
                x = input_feed.get(name)
                if type(x) is not np.ndarray or x.shape != shape or x.dtype is not FLOAT32:
                    break
                arrays.append(x)
            else:
                if not output_names or output_names == self._output_names:
                    return shortcut.net.run(arrays)
        return self._run(output_names or self._output_names, input_feed, run_options)

    def _run(self, names: Sequence[str], feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        if isinstance(names, str):
            raise TypeError(f"output_names must be a list, such as [{names!r}], or None")
        for name in names:
            if name not in self._output_names:
                raise InvalidError(f"{name} is not among the outputs, {self._output_names}")
        program, values = self._checked(feed)
        for leg in program.legs(values):
            leg.run_ours(values)
            if leg.foreign:
                leg.foreign.run(values, run_options)
        self._shortcut = self._shortcut_for(leg) if program is self._program else None
        return [self._result(name, values, program.model) for name in names]

    def _result(self, name: str, values: Mapping[str, Any], model: Model) -> Any:
        result = values[name] if name in values else model.constants[name]
        is_shared = name in self._inputs or name not in values
        if isinstance(result, np.ndarray) and (is_shared or not result.flags.writeable):
            return result.copy()
        return result

    def _shortcut_for(self, leg: Leg) -> _Shortcut | None:
        is_whole = leg in self._program.start.legs and not leg.foreign and not leg.pinned
        takes_all = self._model.inputs.keys() == set(leg.inputs)
        if not (leg.net and is_whole and takes_all and leg.outputs == self._output_names):
            return None
        return _Shortcut(tuple((name, leg.shapes[name]) for name in leg.inputs), leg.net)

    def _checked(self, feed: Mapping[str, Any]) -> tuple[Program, dict[str, Any]]:
        required = self._model.inputs
        for name in feed:
            if name not in self._inputs:
                raise InvalidError(f"{name} is not among the inputs, {list(required)}")
        values = {name: self._inputs[name].checked(fed) for name, fed in feed.items()}
        for name, info in required.items():
            if name not in values and not info.type.HasField("optional_type"):
                raise InvalidError(f"the input {name} is missing from {list(feed)}")
            values.setdefault(name, None)
        if len(values) == len(required):
            return self._program, values
        replaced = frozenset(values.keys() - required.keys())
        if replaced not in self._overriding:
            model = self._model.with_inputs(replaced)
            self._overriding[replaced] = Program(model, self._options, self._settings)
        return self._overriding[replaced], values

    def stages(self, input_feed: Mapping[str, Any]) -> list[Stage]:
        """Runs the model a few times, and gives each stage of a call with its least time."""
        return _stages.measure(*self._checked(input_feed))

    def summary(self, input_feed: Mapping[str, Any]) -> str:
        """The stages, as a table to print."""
        return _stages.table(self.stages(input_feed))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a session cannot be copied or pickled; make another")
