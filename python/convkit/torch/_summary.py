"""What of a model runs on convkit, and why the rest does not."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import nn

from convkit._library import scratch_bytes
from convkit._workspaces import idle_bytes
from convkit.torch._accelerate import has_own_forward, is_convolution, why_not_converted
from convkit.torch._capture import capture_of
from convkit.torch._modules import Served
from convkit.torch._packed import Left, Shelf, packed_bytes, shelves_of
from convkit.torch._serving import why_not
from convkit.torch._stages import Pass

_ARITHMETICS = "paired", "int16"  # which a plan's choice names, where it is not fp32


class LayerSummary(NamedTuple):
    name: str  # as in named_modules()
    served: bool
    detail: str  # why it stays with PyTorch, or what is fused into it and how it multiplies


class PartSummary(NamedTuple):
    """A net of the executor, or an operation that PyTorch runs between those."""

    served: bool
    detail: str  # the net's passes over memory, or the operation and why it stays with PyTorch


@dataclass(frozen=True)
class Summary:
    layers: list[LayerSummary]
    notes: list[str]
    kept_bytes: int  # of packed weights
    scratch_bytes: int  # that the whole process keeps between calls
    parts: list[PartSummary]  # in the order in which they ran
    choices: dict[str, str]  # the strategy of each layer that ran in a net, by the layer's name

    def __repr__(self) -> str:
        served = sum(layer.served for layer in self.layers)
        lines = [f"{served} of {len(self.layers)} convolutions run on convkit."]
        width = max((len(layer.name) for layer in self.layers), default=0)
        for name, is_served, detail in self.layers:
            choice = f" ({self.choices[name]})" if name in self.choices else ""
            where = f"convkit{choice}" if is_served else "PyTorch"
            lines.append(f"  {name:{width}}  {where}{detail and ': '}{detail}")
        if self.parts:
            nets = sum(part.served for part in self.parts)
            lines.append(f"The last call ran {nets} net{'s' * (nets != 1)} on convkit's executor.")
        for (is_served, detail), count in Counter(self.parts).items():
            times = f"{count} times " if count > 1 else ""
            lines.append(f"  {'executor' if is_served else 'PyTorch ':8}  {times}{detail}")
        kept, scratch = _size(self.kept_bytes), _size(self.scratch_bytes)
        memory = f"Packed weights take {kept}, and the process keeps {scratch} of scratch memory."
        return "\n".join([*lines, memory, *self.notes])


def _size(count: int) -> str:
    return f"{count:,} bytes ({count / 2**20:.1f} MiB)"


def summary(model: nn.Module) -> Summary:
    """Print it. It tells of each layer's last forward pass, so autocast, fusion and the
    arithmetic show only after a call."""
    shelves = sorted(shelves_of([*model.parameters(), *model.buffers()]), key=lambda s: s.used)
    latest = {m: shelf for m in model.modules() if (shelf := _last_shelf(m, shelves))}
    convolutions = {name: m for name, m in model.named_modules() if is_convolution(m)}
    passes = {name: _pass_of(m, latest[m]) for name, m in convolutions.items() if m in latest}
    in_graph = set(_in_graph(model))
    layers = [_layer(name, m, passes.get(name), m in in_graph) for name, m in convolutions.items()]
    choices = {name: done.choice for name, done in passes.items() if done}

    # Only a convolution knows when it was called outside a graph.
    ran = {latest.get(m) for m in convolutions.values()} if convolutions else set(latest.values())
    parts = [part for shelf in shelves if shelf in ran for part in _parts(shelf)]
    notes = list(_obstacles("", model))
    if compared := sum(not s.compared.isdisjoint(_indices(m, s)) for m, s in latest.items()):
        notes.append(
            f"Each call compares the weights of {compared} layers with a checksum, because another "
            "tensor, a NumPy array, a file or a process shares their memory."
        )
    kept_bytes = packed_bytes([rack for shelf in shelves for rack in shelf.racks])
    return Summary(layers, notes, kept_bytes, scratch_bytes() + idle_bytes(), parts, choices)


def _indices(module: nn.Module, shelf: Shelf) -> set[int]:
    """Of a layer's own tensors, among the shelf's."""
    deep = is_convolution(module)  # a parametrized weight lies in a child
    tensors = *module.parameters(deep), *module.buffers(deep)
    return {index for index in map(shelf.index_of, tensors) if index is not None}


def _last_shelf(module: nn.Module, shelves: list[Shelf]) -> Shelf | None:
    """None if the layer has been called since in another way."""
    reached = module._convkit.reached if isinstance(module, Served) else 0
    return next((s for s in reversed(shelves) if s.used > reached and _indices(module, s)), None)


def _pass_of(module: nn.Module, shelf: Shelf) -> Pass | None:
    own = _indices(module, shelf)
    for rack in shelf.racks:
        for done in rack.last.passes if rack.last else ():
            if done.choice and not own.isdisjoint(rack.work.sources.get(done.name, ())):
                return done
    return None


def _parts(shelf: Shelf) -> Iterator[PartSummary]:
    racks = iter(shelf.racks)
    for part in shelf.parts:
        if isinstance(part, Left):
            yield PartSummary(False, f"{part.name}: {part.why}")
        elif (built := next(racks).last) and built.net:
            counts = Counter(done.work for done in built.passes)
            yield PartSummary(True, ", ".join(f"{work} x {n}" for work, n in counts.items()))
        elif built:
            yield PartSummary(False, f"a whole run, at this size: {built.refusal}")


def _weight(module: nn.Module) -> Any:
    """Reading a parametrized weight would compute it, and spectral_norm's moves its state."""
    w = module._parameters.get("weight")
    return None if w is None or nn.parameter.is_lazy(w) else w


def _layer(name: str, module: nn.Module, done: Pass | None, in_graph: bool) -> LayerSummary:
    if done is not None:
        arithmetic = next((a for a in _ARITHMETICS if a in done.choice.split(":")), "fp32")
        fused = f"fused with {', '.join(done.fused)}" if done.fused else ""
        details = fused, _accuracy(module, arithmetic)
        return LayerSummary(name, True, "; ".join(filter(None, details)))
    if not isinstance(module, Served):
        return LayerSummary(name, False, why_not_converted(module) or "it has not been accelerated")
    state, w = module._convkit, _weight(module)
    refusal = (None if w is None else why_not(w, w, None)) or state.refusal
    if not (refusal or state.reached or in_graph) and has_own_forward(module):
        refusal = f"{type(module).__name__} has its own forward(), which has not called ours"
    return LayerSummary(name, not refusal, refusal or _accuracy(module, state.arithmetic))


def _accuracy(module: nn.Module, arithmetic: str | None) -> str:
    """Empty for fp32 under the default limit. The arithmetic is None until a call shows it."""
    if isinstance(module, Served) and module.error_limit:
        return f"{f'{arithmetic}, within ' if arithmetic else ''}error_limit={module.error_limit:g}"
    return "" if arithmetic in (None, "fp32") else str(arithmetic)


def _in_graph(module: nn.Module) -> Iterator[nn.Module]:
    """A graph shows every convolution, even one that a subclass computes in a way of its own."""
    capture = capture_of(module)
    if capture and capture.ran_graph:
        yield from module.modules()
    else:
        for child in module.children():
            yield from _in_graph(child)


def _obstacles(name: str, module: nn.Module) -> Iterator[str]:
    """Of the outermost modules that have one."""
    capture = capture_of(module)
    if capture is None:
        for key, child in module.named_children():
            yield from _obstacles(f"{name}.{key}" if name else key, child)
    elif capture.obstacle is not None:
        yield f"{name or 'The model'} did not run as one graph: {capture.obstacle}."
