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

from mcp_hub_mcp.search.embedding import layout

_ONNX_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators
# Seven bits: x86 processors without VNNI add int8 products in 16 bits, and eight would overflow them.
_MAX_WEIGHT = 63
_MAX_WORD_EMBEDDING = 127  # these are only looked up, so they can use all eight bits
_QUANTISED_BLOCK_ROWS = 4096


@dataclass(frozen=True, slots=True)
class Architecture:
    """What the graph needs to know of a model besides its weights."""

    layers: int
    heads: int
    epsilon: float  # of layer normalisation
    first_position: int  # the row of the position embeddings that the first token takes
    pool_first_token: bool  # otherwise the mean of all tokens


def build_graph(weights: Mapping[str, NDArray[Any]], architecture: Architecture) -> onnx.ModelProto:
    """The graph for `weights`, which are named as in Hugging Face's `BertModel`."""
    graph = _GraphBuilder(weights, architecture)
    states = graph.embeddings(layout.IDS_INPUT)
    for number in range(architecture.layers):
        # Where only the first token is pooled, the last layer need not work out the others.
        first_token_only = architecture.pool_first_token and number == architecture.layers - 1
        states = graph.layer(f"encoder.layer.{number}", states, first_token_only)
    pooled = graph.node("ReduceMean", states, graph.integers(0, 1), keepdims=0)
    return graph.model(layout.IDS_INPUT, graph.node("LpNormalization", pooled))


def detach_word_table(model: onnx.ModelProto) -> TensorProto:
    """Takes the word embeddings out of a built graph and returns them. A text's rows become a second input."""
    graph = model.graph
    lookup = next(node for node in graph.node if node.op_type == "Gather")  # the first is the word table's
    position = [constant.name for constant in graph.initializer].index(lookup.input[0])
    table: TensorProto = graph.initializer.pop(position)
    lookup.CopyFrom(helper.make_node("Identity", [layout.WORD_ROWS_INPUT], list(lookup.output)))
    shape = ["tokens", table.dims[1]]
    graph.input.append(helper.make_tensor_value_info(layout.WORD_ROWS_INPUT, TensorProto.INT8, shape))
    return table


class _GraphBuilder:
    """Collects a graph's nodes and constants. Its methods take and return the names of tensors."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], architecture: Architecture) -> None:
        self._weights = weights
        self._architecture = architecture
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._rescaled: dict[str, tuple[str, str]] = {}  # so that layers with one input share its rescaling

    def embeddings(self, ids: str) -> str:
        """The first hidden states: each token's word, position and token type embeddings, added up."""
        table, scales = _quantise(self._weights["embeddings.word_embeddings.weight"], _MAX_WORD_EMBEDDING)
        words = self.node("Cast", self.node("Gather", self._constant(table), ids), to=TensorProto.FLOAT)
        words = self.node("Mul", words, self.node("Gather", self._constant(scales[:, None]), ids))
        positions = self._floats("embeddings.position_embeddings.weight")[self._architecture.first_position :]
        positions = positions + self._floats("embeddings.token_type_embeddings.weight")[0]
        text_positions = self.node(
            "Slice", self._constant(positions), self.integers(0), self.node("Shape", ids)
        )
        return self.node(
            "Unsqueeze", self._add_and_normalise("embeddings", words, text_positions), self.integers(0)
        )

    def layer(self, name: str, states: str, first_token_only: bool) -> str:
        """One transformer layer: self-attention, then the feed-forward network."""
        keys = self._dense(f"{name}.attention.self.key", states)
        values = self._dense(f"{name}.attention.self.value", states)
        if first_token_only:
            states = self.node("Slice", states, self.integers(0), self.integers(1), self.integers(1))
        queries = self._dense(f"{name}.attention.self.query", states)
        attended = self.node(
            "MultiHeadAttention",
            queries,
            keys,
            values,
            domain=_ONNX_RUNTIME,
            num_heads=self._architecture.heads,
        )
        attended = self._dense(f"{name}.attention.output.dense", attended)
        states = self._add_and_normalise(f"{name}.attention.output", attended, states)
        intermediate = self.node(
            "Gelu", self._dense(f"{name}.intermediate.dense", states), domain=_ONNX_RUNTIME
        )
        return self._add_and_normalise(
            f"{name}.output", self._dense(f"{name}.output.dense", intermediate), states
        )

    def model(self, input_name: str, output_name: str) -> onnx.ModelProto:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(input_name, TensorProto.INT64, ["tokens"])],
            [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, ["width"])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(_ONNX_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def integers(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _dense(self, name: str, states: str) -> str:
        """A linear layer, multiplied in int8."""
        # The operator quantises all its input with one scale. Dividing each token by its own largest value first
        # keeps one outlier from coarsening the rest: the default model's lowest cosine to its float graph goes
        # from 0.989 to 0.998.
        if states not in self._rescaled:
            peaks = self.node("ReduceMax", self.node("Abs", states), self.integers(-1))
            self._rescaled[states] = self.node("Div", states, peaks), peaks
        rescaled, peaks = self._rescaled[states]
        weights, scales = _quantise(self._weights[f"{name}.weight"], _MAX_WEIGHT)
        operands = self._constant(weights.T), self._constant(scales)
        product = self.node("DynamicQuantizeMatMul", rescaled, *operands, domain=_ONNX_RUNTIME)
        bias = self._constant(self._floats(f"{name}.bias"))
        return self.node("Add", self.node("Mul", product, peaks), bias)

    def _add_and_normalise(self, name: str, left: str, right: str) -> str:
        gain = self._constant(self._floats(f"{name}.LayerNorm.weight"))
        bias = self._constant(self._floats(f"{name}.LayerNorm.bias"))
        total = self.node("Add", left, right)
        return self.node("LayerNormalization", total, gain, bias, epsilon=self._architecture.epsilon)

    def _floats(self, name: str) -> NDArray[np.float32]:
        return self._weights[name].astype(np.float32)

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name


def _quantise(matrix: NDArray[Any], max_value: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The matrix as int8, and a scale for each row. It works in blocks, since a word table is 400 MB as floats."""
    quantised = np.empty(matrix.shape, np.int8)
    scales = np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), _QUANTISED_BLOCK_ROWS):
        rows = slice(start, start + _QUANTISED_BLOCK_ROWS)
        block = matrix[rows].astype(np.float32)
        scales[rows] = np.maximum(np.abs(block).max(axis=1), 1e-12) / max_value
        quantised[rows] = np.rint(block / scales[rows, None])
    return quantised, scales
