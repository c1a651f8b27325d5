"""Small ONNX models for tests, written a node at a time."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def relative_error(got, expected):
    assert got.shape == expected.shape
    return np.linalg.norm(got - expected) / max(np.linalg.norm(expected), 1e-30)


class Graph:
    """g.Conv("x", normal(8, 3, 3, 3), pads=[1] * 4) adds a node, and returns its output's name.

    An input is a name, an array, a float, or one or more integers.
    """

    def __init__(self, opset=17, **shapes):
        self.opset, self.nodes, self.constants, self.inputs = opset, [], [], []
        self.prefix = f"v{id(self)}_" if not shapes else "v"  # a subgraph's names are its own
        for name, shape in shapes.items():
            self.input(name, shape)

    def input(self, name, shape, element_type=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.array(value, np.float32) if isinstance(value, float) else np.asarray(value)
        name = f"{self.prefix}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{self.prefix}{len(self.nodes)}_{i}" for i in range(outputs)]
            inputs = [*map(self.constant, inputs)]
            self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def graph(self, *outputs, element_type=onnx.TensorProto.FLOAT):
        infos = [helper.make_tensor_value_info(name, element_type, None) for name in outputs]
        return helper.make_graph(self.nodes, "test", self.inputs, infos, self.constants)

    def model(self, *outputs):
        """Its outputs have no type, as ONNX Runtime allows."""
        graph = self.graph(*outputs)
        for output in graph.output:
            output.ClearField("type")
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*each) for each in domains.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def bytes(self, *outputs):
        return self.model(*outputs).SerializeToString()
