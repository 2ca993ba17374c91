"""Writes .tflite files from tensors and operators. Option names are those of TFLite's schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .editing import pack

# Operators whose options are not named after them.
OPTIONS = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"], "Pool2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"], "Reducer"),
    "BATCH_MATMUL": "BatchMatMul",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "LSTM": "LSTM",
    "STABLEHLO_COMPOSITE": "StableHLOComposite",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}


@dataclass(eq=False)
class Tensor:
    shape: Sequence[int]
    type: str = "float32"  # NumPy's name, or int4 or resource.
    scale: Any = None  # A number, or one for each index of `axis`.
    zero_point: int = 0
    axis: int = 0
    data: np.ndarray | None = None
    block_scales: "Tensor | None" = None
    sparsity: schema.SparsityParametersT | None = None
    open_axes: Sequence[int] = ()  # Whose size the file leaves open.
    variable: bool = False
    name: str = ""
    bounds: tuple[float, float] | None = None  # Of the values that suit it as an input.


@dataclass
class Operator:
    name: str  # Of a builtin, or else of a custom operator.
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    custom_options: bytes = b""
    intermediates: Sequence[Tensor] = ()


@dataclass
class Graph:
    """Unless they are given, the inputs are the tensors that nothing provides, and the outputs those nothing reads."""

    operators: list[Operator] = field(default_factory=list)
    given_inputs: list[Tensor] | None = None
    given_outputs: list[Tensor] | None = None
    signature: str = ""

    def add(self, name: str, inputs: Sequence[Tensor | None], output: Tensor, **options: Any) -> Tensor:
        self.operators.append(Operator(name, inputs, [output], options))
        return output

    def read_and_written(self) -> tuple[dict[Tensor, None], dict[Tensor, None]]:
        read = dict.fromkeys(tensor for operator in self.operators for tensor in operator.inputs if tensor)
        return read, dict.fromkeys(tensor for operator in self.operators for tensor in operator.outputs)

    @property
    def inputs(self) -> list[Tensor]:
        read, written = self.read_and_written()
        found = [tensor for tensor in read if tensor not in written and tensor.data is None and not tensor.variable]
        return found if self.given_inputs is None else self.given_inputs

    @property
    def outputs(self) -> list[Tensor]:
        read, written = self.read_and_written()
        found = [tensor for tensor in written if tensor not in read]
        return found if self.given_outputs is None else self.given_outputs


class Model(schema.ModelT):
    """One whose lists are all present."""

    buffers: list[schema.BufferT]
    operatorCodes: list[schema.OperatorCodeT]
    signatureDefs: list[schema.SignatureDefT]
    subgraphs: list[schema.SubGraphT]


def constant(values: Any, type: str = "", **fields: Any) -> Tensor:
    """Python's integers become int32, and its floats float32."""
    data = np.asarray(values)
    if not type:
        plain = not isinstance(values, np.ndarray | np.generic)
        type = {"int64": "int32", "float64": "float32"}.get(data.dtype.name, "bool") if plain else data.dtype.name
    return Tensor(data.shape, type, data=data.astype("int8" if type == "int4" else type), **fields)


def stored_bytes(tensor: Tensor) -> np.ndarray | None:
    if tensor.data is None:
        return None
    data = np.frombuffer(tensor.data.tobytes(), np.uint8)
    if tensor.type == "int4":
        data = np.append(data, np.zeros(len(data) % 2, np.uint8))
        return data[0::2] & 15 | data[1::2] << 4
    return data


def write_quantization(tensor: Tensor, index_of: dict[Tensor, int]) -> schema.QuantizationParametersT:
    quantization = schema.QuantizationParametersT(quantizedDimension=tensor.axis)
    if tensor.block_scales:
        block_size = tensor.shape[-1] // tensor.block_scales.shape[-1]
        quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        quantization.details = schema.BlockwiseQuantizationT(index_of[tensor.block_scales], -1, block_size)
    elif tensor.scale is not None:
        scales = np.atleast_1d(tensor.scale).astype(np.float32)
        quantization.scale = scales.tolist()
        quantization.zeroPoint = np.full(len(scales), tensor.zero_point, np.int64).tolist()
    return quantization


def write_tensor(model: Model, tensor: Tensor, index_of: dict[Tensor, int]) -> schema.TensorT:
    model.buffers.append(schema.BufferT(stored_bytes(tensor)))
    signature = [-1 if axis in tensor.open_axes else size for axis, size in enumerate(tensor.shape)]
    return schema.TensorT(
        shape=list(tensor.shape),
        type=getattr(schema.TensorType, tensor.type.upper()),
        buffer=len(model.buffers) - 1,
        name=tensor.name or f"tensor{index_of[tensor]}",
        quantization=write_quantization(tensor, index_of),
        isVariable=tensor.variable,
        sparsity=tensor.sparsity,
        shapeSignature=signature if tensor.open_axes else None,
        hasRank=True,
    )


def write_operator(model: Model, operator: Operator, index_of: dict[Tensor, int]) -> schema.OperatorT:
    code = getattr(schema.BuiltinOperator, operator.name, schema.BuiltinOperator.CUSTOM)
    custom_name = operator.name if code == schema.BuiltinOperator.CUSTOM else None
    version = 2 if operator.name == "BROADCAST_TO" else 1  # The lowest that LiteRT has.
    model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom_name, version, code))
    result = schema.OperatorT(
        opcodeIndex=len(model.operatorCodes) - 1,
        inputs=[index_of[tensor] if tensor else -1 for tensor in operator.inputs],
        outputs=[index_of[tensor] for tensor in operator.outputs],
        intermediates=[index_of[tensor] for tensor in operator.intermediates],
        customOptions=list(operator.custom_options) or None,
    )
    name = OPTIONS.get(operator.name, operator.name.title().replace("_", "")) + "Options"
    if hasattr(schema.BuiltinOptions, name):
        result.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        result.builtinOptions = getattr(schema, name + "T")(**operator.options)
    elif operator.options:
        result.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
        result.builtinOptions2 = getattr(schema, name + "T")(**operator.options)
    return result


def write_graph(model: Model, graph: Graph) -> None:
    used = [tensor for op in graph.operators for tensor in (*op.inputs, *op.outputs, *op.intermediates) if tensor]
    scales = [tensor.block_scales for tensor in used if tensor.block_scales]
    index_of = {tensor: i for i, tensor in enumerate(dict.fromkeys(graph.inputs + used + scales + graph.outputs))}
    inputs, outputs = [index_of[tensor] for tensor in graph.inputs], [index_of[tensor] for tensor in graph.outputs]
    if graph.signature:
        model.signatureDefs.append(
            schema.SignatureDefT(
                inputs=[schema.TensorMapT(f"input{i}", index) for i, index in enumerate(inputs)],
                outputs=[schema.TensorMapT(f"output{i}", index) for i, index in enumerate(outputs)],
                signatureKey=graph.signature,
                subgraphIndex=len(model.subgraphs),
            )
        )
    tensors = [write_tensor(model, tensor, index_of) for tensor in index_of]
    operators = [write_operator(model, operator, index_of) for operator in graph.operators]
    model.subgraphs.append(schema.SubGraphT(tensors, inputs, outputs, operators))


def write(*graphs: Graph) -> bytes:
    model = Model(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[])
    for graph in graphs:
        write_graph(model, graph)
    return pack(model)
