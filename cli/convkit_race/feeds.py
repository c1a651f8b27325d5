"""The arrays that a model runs on: those of the user's files, and random ones for the rest."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from convkit_onnx.definitions import NUMPY_TYPES
from convkit_onnx.inputs import Inputs, outline, real_inputs
from convkit_onnx.tensors import RefusalError, Tensor, spelled

Feeds = dict[str, Any]

_NUMPY_START = np.lib.format.MAGIC_PREFIX


class Given(NamedTuple):
    array: Any
    file: str


def _arrays_in(path: Path) -> dict[str, Any]:
    """By the names that the file gives them, if any."""
    with path.open("rb") as file:
        start = file.read(len(_NUMPY_START))
    if start == _NUMPY_START:
        return {"": np.load(path)}
    if zipfile.is_zipfile(path):
        with np.load(path) as archive:
            arrays = dict(archive)
        if arrays and all(isinstance(array, np.ndarray) for array in arrays.values()):
            return arrays
    elif path.suffix.lower() == ".pb":
        tensor = onnx.load_tensor(str(path))
        if tensor.data_type:
            return {tensor.name: numpy_helper.to_array(tensor, str(path.parent))}
    raise ValueError("it is not a .npy, .npz or .pb file; save the array with numpy.save")


def _fitted(array: Any, info: onnx.ValueInfoProto) -> Any:
    """In the input's own type. Integers do not become floats, since they may need scaling."""
    declared = Tensor(info.type)
    wanted = NUMPY_TYPES.get(declared.element_type)
    if wanted is None:
        raise ValueError(f"the input {info.name} is not a tensor of a type that NumPy has")
    if array.dtype.kind.replace("u", "i") != wanted.kind.replace("u", "i"):
        raise ValueError(f"it holds {array.dtype}, but the input {info.name} takes {wanted}")
    sizes = array.shape if declared.sizes is None else declared.sizes
    pairs = zip(sizes, array.shape, strict=False)
    if len(sizes) != array.ndim or any(own and own != size for own, size in pairs):
        shape = spelled(array.shape) or "one number"
        raise ValueError(f"it is {shape}, but the model takes {outline(info)}")
    if array.size == 0:
        raise ValueError("it has no elements")
    with np.errstate(over="ignore"):
        fitted = array.astype(wanted, order="C")
    if np.any(np.isinf(fitted) != np.isinf(array) if wanted.kind == "f" else fitted != array):
        raise ValueError(f"it has values beyond {wanted}, which the input {info.name} takes")
    return fitted


def _add(option: str, infos: Mapping[str, onnx.ValueInfoProto], given: dict[str, Given]) -> None:
    name, _, file = option.partition("=")
    if not file or Path(option).exists():
        name, file = "", option
    arrays = _arrays_in(Path(file))
    if len(arrays) == 1:
        ((own, array),) = arrays.items()
        free = [each for each in infos if each not in given] or [*infos, ""]
        arrays = {name or (own if own in infos else free[0]): array}
    elif name:
        if name not in arrays:
            raise ValueError(f"it holds {', '.join(arrays)}, and no {name}")
        arrays = {name: arrays[name]}
    for name, array in arrays.items():
        if name not in infos:
            inputs = ", ".join(map(outline, [*infos.values()][:8]))
            raise ValueError(f"the model has no input {name}, but {inputs or 'none'}")
        if name in given:
            raise ValueError(f"the input {name} is in {given[name].file} already")
        given[name] = Given(_fitted(array, infos[name]), file)


def read(graph: onnx.GraphProto, options: Sequence[str]) -> dict[str, Given]:
    """Of each --input [NAME=]FILE. An array without a name is for the first input that is left."""
    infos = {info.name: info for info in real_inputs(graph)}
    given: dict[str, Given] = {}
    for option in options:
        try:
            _add(option, infos, given)
        except OSError as error:
            raise RefusalError(f"--input ({option}): {error.strerror or error}") from None
        except Exception as error:  # ours, and those of NumPy, zipfile and protobuf
            raise RefusalError(f"--input ({option}): {error}") from None
    return given


def as_shape_options(
    graph: onnx.GraphProto, given: Mapping[str, Given], shapes: Sequence[str], batch: int
) -> list[str]:
    """The further values of --input-shape under which the layers have the files' sizes."""
    inputs, options = Inputs(graph, shapes), []
    for info in (info for info in real_inputs(graph) if info.name in given):
        array, file = given[info.name]
        own = f"--input ({file}) is {spelled(array.shape)}"
        if inputs.given.get(info.name, array.shape) != array.shape:
            raise RefusalError(f"{own}, but --input-shape is {spelled(inputs.given[info.name])}")
        is_first = info.name == next(iter(inputs.tensors))
        if is_first and array.ndim > 1 and 0 <= batch != len(array):
            raise RefusalError(f"{own}, but --batch is {batch}")
        if array.ndim and info.name not in inputs.given and Tensor(info.type).shape is None:
            options.append(f"{info.name}={spelled(array.shape)}")
    return options


def completed(
    graph: onnx.GraphProto, given: Mapping[str, Given], shapes: Sequence[str], batch: int
) -> Feeds:
    """Random floats are normal, like a normalised image. Integers are 0 or 1, which will do for an
    index and for a mask."""
    inputs, random = Inputs(graph, shapes), np.random.default_rng(0)
    feeds = {name: each.array for name, each in given.items()}
    for name, shape in inputs.to_feed(batch, besides=given).items():
        dtype = NUMPY_TYPES.get(inputs.tensors[name].element_type)
        if dtype is None:
            raise RefusalError(f"its input {name} is of a type that NumPy lacks")
        values = (
            random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        )
        feeds[name] = np.asarray(values, dtype)
    return feeds


def described(feeds: Feeds, given: Mapping[str, Given]) -> list[dict[str, str]]:
    return [
        {"name": name, "shape": spelled(array.shape)}
        | ({"file": given[name].file} if name in given else {})
        for name, array in feeds.items()
    ]
