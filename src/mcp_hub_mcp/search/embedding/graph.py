"""A BERT-family encoder's weights, written out as an int8 ONNX graph.

The graph takes the token ids of one text and gives its unit vector. It has no batch on purpose: activations
are quantised on the fly, so a text's vector would otherwise depend on its neighbours.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators
# Seven bits: x86 processors without VNNI add int8 products in 16 bits, and eight would overflow them.
_WEIGHT_PEAK = 63
_TABLE_PEAK = 127


@dataclass(frozen=True, slots=True)
class Architecture:
    layers: int
    heads: int
    epsilon: float
    first_position: int
    pool_first_token: bool  # otherwise the mean of all tokens


def build_graph(weights: Mapping[str, NDArray[Any]], architecture: Architecture) -> onnx.ModelProto:
    graph = _Graph(weights, architecture)
    states = graph.embeddings("ids")
    for number in range(architecture.layers):
        # Where only the first token is pooled, the last layer need not work out the others.
        first_only = architecture.pool_first_token and number == architecture.layers - 1
        states = graph.layer(f"encoder.layer.{number}", states, first_only)
    pooled = graph.node("ReduceMean", states, graph.integers(0, 1), keepdims=0)
    return graph.model("ids", graph.node("LpNormalization", pooled))


class _Graph:
    def __init__(self, weights: Mapping[str, NDArray[Any]], architecture: Architecture) -> None:
        self._weights = weights
        self._architecture = architecture
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._levelled: dict[str, tuple[str, str]] = {}

    def embeddings(self, ids: str) -> str:
        table, scales = _quantise(self._weights["embeddings.word_embeddings.weight"], _TABLE_PEAK)
        words = self.node("Cast", self.node("Gather", self._constant(table), ids), to=TensorProto.FLOAT)
        words = self.node("Mul", words, self.node("Gather", self._constant(scales[:, None]), ids))
        places = self._floats("embeddings.position_embeddings.weight")[self._architecture.first_position :]
        places = places + self._floats("embeddings.token_type_embeddings.weight")[0]
        used = self.node("Slice", self._constant(places), self.integers(0), self.node("Shape", ids))
        return self.node("Unsqueeze", self._add_and_normalise("embeddings", words, used), self.integers(0))

    def layer(self, name: str, states: str, first_only: bool) -> str:
        keys = self._dense(f"{name}.attention.self.key", states)
        values = self._dense(f"{name}.attention.self.value", states)
        if first_only:
            states = self.node("Slice", states, self.integers(0), self.integers(1), self.integers(1))
        queries = self._dense(f"{name}.attention.self.query", states)
        attended = self.node(
            "MultiHeadAttention", queries, keys, values, domain=_RUNTIME, num_heads=self._architecture.heads
        )
        attended = self._dense(f"{name}.attention.output.dense", attended)
        states = self._add_and_normalise(f"{name}.attention.output", attended, states)
        wide = self.node("Gelu", self._dense(f"{name}.intermediate.dense", states), domain=_RUNTIME)
        return self._add_and_normalise(f"{name}.output", self._dense(f"{name}.output.dense", wide), states)

    def model(self, source: str, result: str) -> onnx.ModelProto:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(source, TensorProto.INT64, ["tokens"])],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, ["width"])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def integers(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _dense(self, name: str, states: str) -> str:
        # The operator picks one scale for all its input. Levelling the tokens first keeps one outlier from
        # coarsening the rest: granite's lowest cosine to its float graph goes from 0.989 to 0.998.
        if states not in self._levelled:
            peaks = self.node("ReduceMax", self.node("Abs", states), self.integers(-1))
            self._levelled[states] = self.node("Div", states, peaks), peaks
        level, peaks = self._levelled[states]
        weights, scales = _quantise(self._weights[f"{name}.weight"], _WEIGHT_PEAK)
        operands = self._constant(weights.T), self._constant(scales)
        product = self.node("DynamicQuantizeMatMul", level, *operands, domain=_RUNTIME)
        bias = self._constant(self._floats(f"{name}.bias"))
        return self.node("Add", self.node("Mul", product, peaks), bias)

    def _add_and_normalise(self, name: str, left: str, right: str) -> str:
        gain, bias = (self._constant(self._floats(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        total = self.node("Add", left, right)
        return self.node("LayerNormalization", total, gain, bias, epsilon=self._architecture.epsilon)

    def _floats(self, name: str) -> NDArray[np.float32]:
        return self._weights[name].astype(np.float32)

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name


def _quantise(matrix: NDArray[Any], peak: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers and a scale for each row. In blocks, since a word table is 400 MB as floats."""
    whole = np.empty(matrix.shape, np.int8)
    scales = np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), 4096):
        rows = slice(start, start + 4096)
        block = matrix[rows].astype(np.float32)
        scales[rows] = np.maximum(np.abs(block).max(axis=1), 1e-12) / peak
        whole[rows] = np.rint(block / scales[rows, None])
    return whole, scales
