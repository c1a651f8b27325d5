"""The shapes of a model's inputs: as the file declares them, and as --input-shape gives them."""

import re
import shlex
from collections.abc import Collection, Sequence

import onnx

from .model import all_nodes
from .tensors import Doubt, RefusalError, Shape, Tensor, spelled, tensor_type, text

MAX_SIZE = 10**12

# Their second input is a parameter.
_WITH_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "BatchNormalization", "LayerNormalization")


def _parse(option: str) -> tuple[str, Shape]:
    name, _, sizes = option.rpartition("=")
    words = re.split("[xX×,]", sizes.strip("[]() "))
    if not all(re.fullmatch(r" *\d{1,13} *", word) and 0 < int(word) <= MAX_SIZE for word in words):
        raise RefusalError(
            f"--input-shape ({option}) must be sizes of at least 1, as in 1x3x224x224 or "
            "image=1x3x224x224"
        )
    return name, tuple(map(int, words))


def _symbols(info: onnx.ValueInfoProto) -> list[str]:
    return [text(dim.dim_param) for dim in info.type.tensor_type.shape.dim]


def outline(info: onnx.ValueInfoProto) -> str:
    """As in `image (batch x 3 x height x width)`."""
    sizes = Tensor(info.type).sizes
    if sizes is None:
        return f"{text(info.name)} (of any shape)"
    pairs = zip(sizes, _symbols(info), strict=True)
    return f"{text(info.name)} ({' x '.join(str(size or name or '?') for size, name in pairs)})"


def option_for(name: str, sizes: Sequence[int | None] | None) -> str:
    """The option to suggest, with an N where the user must choose."""
    shape = spelled(sizes).replace("?", "N") if sizes else "NxN..."
    return "--input-shape " + shlex.quote(f"{text(name)}={shape}")


def real_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Without those that only name stored weights."""
    stored = {each.name for each in graph.initializer}
    return [info for info in graph.input if info.name not in stored]


class Inputs:
    def __init__(self, graph: onnx.GraphProto, options: Sequence[str]) -> None:
        self._infos = real_inputs(graph)
        self.given: dict[str, Shape] = {}  # by the name of an input, or of any other tensor
        self.assumes_batch = False
        self._sizes: dict[str, int | None] = {}  # by symbol; None if it stands for several

        names = {
            name for node in all_nodes(graph.node) for name in (*node.input, *node.output) if name
        }
        for name, shape in map(_parse, options):
            name = name or self._first_open_input()
            if name in self.given:
                raise RefusalError(f"--input-shape gives the shape of {name} twice")
            if name not in names and all(info.name != name for info in self._infos):
                inputs = ", ".join(map(outline, self._infos[:8]))
                raise RefusalError(f"--input-shape names {name}, but the inputs are {inputs}")
            self.given[name] = shape
        for info in self._infos:
            self._learn_symbols(info)

        # A model saved without its weights has them as further inputs.
        parameters = {n.input[1] for n in graph.node if n.op_type in _WITH_WEIGHTS and n.input[1:]}
        has_weights = any(info.name in parameters for info in self._infos)
        self.tensors = {
            info.name: self._tensor(info, is_weight=has_weights and index > 0)
            for index, info in enumerate(self._infos)
        }

    @property
    def batch(self) -> int:
        sizes = next((tensor.sizes for tensor in self.tensors.values()), None) or []
        return (sizes[0] or 1) if len(sizes) > 1 else 1

    def to_feed(self, batch: int, besides: Collection[str] = ()) -> dict[str, Shape]:
        """The shapes on which the whole model runs, as the command's layers have them. A negative
        `batch` keeps the model's own. The caller has arrays for the inputs named `besides`."""
        shapes = {}
        for info in (info for info in self._infos if info.name not in besides):
            name, tensor, own = info.name, self.tensors[info.name], Tensor(info.type).sizes or []
            if tensor.is_constant:
                raise RefusalError(f"it has no weights, but takes them as inputs, such as {name}")
            if tensor.shape is None:
                raise RefusalError(tensor.doubt.reason if tensor.doubt else f"{name} has no shape")
            is_open = len(own) > 1 and not own[0]
            shape = (batch, *tensor.shape[1:]) if is_open and batch >= 0 else tensor.shape
            if info is self._infos[0] and len(shape) > 1 and 0 <= batch != shape[0]:
                raise RefusalError(
                    f"its input is fixed at {spelled(shape)}, which --batch cannot change"
                )
            shapes[name] = shape
        return shapes

    def declared(self, info: onnx.ValueInfoProto) -> Tensor:
        """What the file says of a tensor, with the sizes that its symbols have been given."""
        tensor = Tensor(info.type)
        if tensor.sizes is None:
            return tensor
        pairs = zip(tensor.sizes, _symbols(info), strict=True)
        sizes = [size or self._sizes.get(symbol) for size, symbol in pairs]
        return Tensor(tensor_type(tensor.element_type, sizes))

    def _first_open_input(self) -> str:
        dynamic = [info for info in self._infos if self.declared(info).shape is None]
        return next((info.name for info in dynamic or self._infos), "")

    def _learn_symbols(self, info: onnx.ValueInfoProto) -> None:
        shape, symbols = self.given.get(info.name), _symbols(info)
        if shape is None or not symbols:
            return
        if len(shape) != len(symbols):
            raise RefusalError(
                f"--input-shape ({spelled(shape)}) has {len(shape)} sizes, but the input "
                f"{outline(info)} has {len(symbols)}"
            )
        for symbol, size in zip(symbols, shape, strict=True):
            if symbol not in ("", "?", "None") and self._sizes.setdefault(symbol, size) != size:
                self._sizes[symbol] = None

    def _tensor(self, info: onnx.ValueInfoProto, is_weight: bool) -> Tensor:
        declared = self.declared(info)
        if not info.type.HasField("tensor_type"):
            cure = "give the layer's own input with --input-shape TENSOR=SHAPE"
            reason = f"the input {text(info.name)} is not a tensor; {cure}"
            return Tensor(info.type, doubt=Doubt(reason, is_fatal=True))
        sizes = list(self.given[info.name]) if info.name in self.given else declared.sizes
        is_weight = is_weight and Tensor(info.type).shape is not None
        if sizes and len(sizes) > 1 and sizes[0] is None:
            self.assumes_batch = True
            sizes = [1, *sizes[1:]]
            if symbol := _symbols(info)[0]:
                self._sizes.setdefault(symbol, 1)
        doubt = None
        if sizes is None or None in sizes:
            request = f"give its sizes with {option_for(info.name, sizes)}"
            doubt = Doubt(f"the input {outline(info)} is dynamic; {request}", is_fatal=True)
        return Tensor(tensor_type(declared.element_type, sizes), None, is_weight, doubt)
