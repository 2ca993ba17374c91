"""Rewrites of an existing model that make it checkable: a float oracle, steadier outputs, and separate operators."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
Type = schema.TensorType

# Operators whose result jumps when an input changes by a rounding error.
CHOOSERS = {"ARG_MAX", "ARG_MIN", "TOPK_V2", "TFLite_Detection_PostProcess"}
CHOOSERS |= {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"}
STATEFUL = {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}
# The positions of the data and the weights, in the operators that have a dynamic-range form.
DYNAMIC_RANGE = {
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"], (0, [1])),
    **dict.fromkeys(["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"], (0, list(range(1, 9)))),
    "TRANSPOSE_CONV": (2, [1]),
}
# The types of such weights. Early converters put signed bytes in a tensor of uint8.
STORED_AS_SIGNED = (Type.INT8, Type.INT4, Type.UINT8)


def pack(model: schema.ModelT) -> bytes:
    sizes = [len(buffer.data) for buffer in model.buffers or [] if buffer.data is not None]
    builder = flatbuffers.Builder(sum(sizes) + 4096)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def indices(values: Iterable[int] | None) -> list[int]:
    return [] if values is None else [int(index) for index in values if index >= 0]


class Editor:
    """A model whose first subgraph is being changed."""

    def __init__(self, content: bytes) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        self.model.signatureDefs = None
        for buffer in self.model.buffers:
            if buffer.offset > 1:  # Data that follows the flatbuffer.
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0
        self.graph = self.model.subgraphs[0]

    def pack(self) -> bytes:
        return pack(self.model)

    def name(self, operator: Any) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        name = OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
        return code.customCode.decode() if name == "CUSTOM" else name

    def data(self, index: int) -> np.ndarray | None:
        data = self.model.buffers[self.graph.tensors[index].buffer].data
        return data if data is not None and len(data) else None

    def add_tensor(self, like: int, data: np.ndarray | None = None, **fields: object) -> int:
        tensor = copy.copy(self.graph.tensors[like])
        tensor.buffer = len(self.model.buffers)
        vars(tensor).update(fields)
        self.model.buffers.append(schema.BufferT(None if data is None else np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    # ---- The float oracle ----

    def dynamic_weights(self, operator: Any) -> list[int]:
        """The positions of the operator's integer weights, if its data is float."""
        data, weights = DYNAMIC_RANGE.get(self.name(operator), (0, []))
        if not weights or self.graph.tensors[operator.inputs[data]].type != Type.FLOAT32:
            return []
        present = [i for i in weights if operator.inputs[i] >= 0 and self.data(operator.inputs[i]) is not None]
        return [i for i in present if self.graph.tensors[operator.inputs[i]].type in STORED_AS_SIGNED]

    def real_weights(self, index: int) -> np.ndarray:
        tensor, data = self.graph.tensors[index], np.asarray(self.data(index)).view(np.int8)
        if tensor.type == Type.INT4:
            data = np.stack([data << 4 >> 4, data >> 4], -1).reshape(-1)[: np.prod(tensor.shape)]
        quantization = tensor.quantization
        if quantization.detailsType == schema.QuantizationDetails.BlockwiseQuantization:
            scales = np.asarray(self.data(quantization.details.scales)).view(np.float16).astype(np.float32)
            return data.reshape(len(scales), -1) * scales[:, None]
        shape = [-1 if axis == quantization.quantizedDimension else 1 for axis in range(len(tensor.shape))]
        return data.reshape(tensor.shape) * np.asarray(quantization.scale, np.float32).reshape(shape)

    def replace_transposed_convolution(self, operator: Any) -> None:
        """Turns MediaPipe's into the builtin one."""
        padding, stride_width, stride_height = np.asarray(operator.customOptions, np.uint8).view(np.int32)[:3]
        data, weights, bias = operator.inputs
        size = np.asarray(self.graph.tensors[operator.outputs[0]].shape, np.int32)
        shape = self.add_tensor(bias, size, type=Type.INT32, shape=[4], shapeSignature=None)
        code = schema.BuiltinOperator.TRANSPOSE_CONV
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=3))
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes) - 1, [shape, weights, data, bias]
        operator.customOptions, operator.builtinOptionsType = None, schema.BuiltinOptions.TransposeConvOptions
        operator.builtinOptions = schema.TransposeConvOptionsT(padding - 1, stride_width, stride_height)

    def widen_f16(self, operator: Any) -> None:
        if self.name(operator) in ("DEQUANTIZE", "DENSIFY", "CAST"):
            return
        for index in indices(operator.inputs) + indices(operator.outputs):
            if self.graph.tensors[index].type == Type.FLOAT16:
                data = self.data(index)
                wide = None if data is None else data.view(np.float16).astype(np.float32)
                self.graph.tensors[index] = self.graph.tensors[self.add_tensor(index, wide, type=Type.FLOAT32)]

    def make_oracle(self) -> None:
        """Has reference kernels compute in f32 what the model does in f16, dynamic range or custom operators."""
        for operator in self.graph.operators:
            self.widen_f16(operator)
            if self.name(operator) == "Convolution2DTransposeBias":
                self.replace_transposed_convolution(operator)
            operator.inputs = inputs = list(operator.inputs if operator.inputs is not None else [])
            for i in self.dynamic_weights(operator):
                weights = self.real_weights(inputs[i])
                inputs[i] = self.add_tensor(inputs[i], weights, type=Type.FLOAT32, quantization=None)

    # ---- Which tensors to compare ----

    def derived_tensors(self, from_shapes: bool) -> set[int]:
        """The constants, and the tensors that are computed from them alone, or from them and shapes."""
        derived = {index for index in range(len(self.graph.tensors)) if self.data(index) is not None}
        for operator in self.graph.operators:
            name = self.name(operator)
            if name not in STATEFUL and (derived >= set(indices(operator.inputs)) or (from_shapes and name == "SHAPE")):
                derived.update(indices(operator.outputs))
        return derived

    def steady_outputs(self) -> list[int]:
        """The outputs; but in place of those that depend on a choice such as arg-max, the tensors that feed it."""
        derived, chosen, feeders = self.derived_tensors(from_shapes=True), set[int](), []
        for operator in self.graph.operators:
            inputs = indices(operator.inputs)
            if self.name(operator) in CHOOSERS or chosen.intersection(inputs):
                feeders += [index for index in inputs if index not in chosen and index not in derived]
                chosen.update(indices(operator.outputs))
        return list(dict.fromkeys([index for index in indices(self.graph.outputs) if index not in chosen] + feeders))

    def separate_operators(self, value_of: Callable[[int], np.ndarray]) -> list[np.ndarray]:
        """Gives every operator inputs and outputs of its own, and returns the values that the inputs should have."""
        constants, shapes = self.derived_tensors(from_shapes=False), self.derived_tensors(from_shapes=True)
        operators = [operator for operator in self.graph.operators if self.name(operator) not in STATEFUL]
        twins: dict[int, int] = {}
        self.graph.operators, self.graph.inputs, self.graph.outputs, values = operators, [], [], []
        for operator in operators:
            for index in indices(operator.inputs):
                if index in twins or index in constants or self.graph.tensors[index].isVariable:
                    continue
                twins[index] = self.add_tensor(index, value_of(index) if index in shapes else None)
                if index not in shapes:
                    self.graph.tensors[twins[index]].shape = value_of(index).shape
                    self.graph.inputs.append(twins[index])
                    values.append(value_of(index))
            operator.inputs = [twins.get(index, index) for index in operator.inputs]
            self.graph.outputs += [index for index in indices(operator.outputs) if index not in constants]
        return values
