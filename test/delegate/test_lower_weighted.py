"""Convolutions and matrix products, one operator a model."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from checking import check
from scoreboard import engines, layers
from scoreboard.layers import RELU, RELU6, RELU_N1_TO_1, SAME, TANH, VALID, data, frozen, infer_shapes, single
from scoreboard.writer import Graph, Operator, Tensor, constant, write

parametrize = pytest.mark.parametrize
KINDS = ["f32", "f16", "f16w", "i8", "i8t", "u8", "dynamic"]


@parametrize("kind", KINDS + ["i8i4"])
@parametrize(
    "shape, outputs, kernel, options",
    [
        ((1, 9, 7, 3), 8, (3, 3), {"stride": (2, 2), "activation": RELU6}),
        ((2, 6, 5, 17), 33, (1, 1), {"activation": RELU}),
        ((1, 8, 8, 16), 5, (1, 1), {"stride": (2, 2), "padding": VALID}),
        ((1, 20, 18, 32), 48, (3, 3), {}),
        ((1, 12, 10, 1), 20, (10, 4), {"stride": (2, 2)}),
        ((1, 11, 13, 4), 1, (3, 2), {"dilation": (2, 3), "padding": VALID}),
        ((3, 1, 70, 1), 6, (1, 32), {"stride": (1, 16)}),
        ((1, 2, 2, 8), 8, (5, 5), {}),
    ],
)
def test_convolution(kind, shape, outputs, kernel, options):
    check(layers.convolution(shape, kind, outputs, kernel, **options))


@parametrize("kind", ["f32", "i8", "u8"])
@parametrize("groups", [2, 4, 12])
def test_grouped_convolution(kind, groups):
    check(layers.convolution((1, 7, 5, 12), kind, 24, (3, 1), groups=groups, activation=RELU_N1_TO_1))


@parametrize("kind", ["i8", "dynamic"])
def test_channel_whose_scale_is_zero(kind):
    graph = layers.convolution((1, 4, 4, 8), kind, 5, (1, 1))
    for tensor in graph.operators[0].inputs[1:]:
        if tensor.scale is not None:
            tensor.scale[3] = 0
    check(graph)


@parametrize("kind", KINDS)
@parametrize(
    "shape, kernel, options",
    [
        ((1, 9, 10, 19), (3, 3), {"activation": RELU6}),
        ((2, 8, 7, 72), (3, 3), {"stride": (2, 2)}),
        ((1, 9, 9, 8), (5, 5), {"stride": (2, 2), "padding": VALID}),
        ((1, 30, 1, 64), (3, 1), {"dilation": (9, 1), "padding": VALID}),
        ((1, 6, 6, 3), (2, 3), {"multiplier": 4, "activation": RELU}),
        ((1, 12, 9, 1), (10, 8), {"multiplier": 8, "stride": (2, 2)}),
    ],
)
def test_depthwise(kind, shape, kernel, options):
    check(layers.depthwise(shape, kind, kernel, **options))


@parametrize("kind", KINDS)
@parametrize(
    "size, kernel, stride, padding, bias",
    [
        ((10, 8, 6), (2, 2), (2, 2), SAME, True),
        ((10, 8, 19), (3, 3), (2, 2), SAME, True),
        ((9, 7, 3), (4, 3), (2, 2), SAME, False),
        ((11, 13, 1), (3, 4), (2, 3), VALID, True),
        ((12, 6, 4), (3, 3), (2, 1), VALID, True),
        ((15, 12, 4), (1, 2), (3, 3), SAME, True),
    ],
)
def test_transposed_convolution(kind, size, kernel, stride, padding, bias):
    check(layers.transposed((2, 5, 4, 9), kind, size, kernel, stride, padding, bias))


@parametrize("padding, size, kernel", [(SAME, 8, 2), (SAME, 7, 3), (VALID, 9, 3)])
def test_mediapipe_transposed_convolution(padding, size, kernel):
    graph = layers.transposed((1, 4, 4, 16), "f32", (size, size, 2), (kernel, kernel), (2, 2), padding)
    _, weights, source, bias = graph.operators[0].inputs
    options = np.array([padding + 1, 2, 2], np.int32).tobytes()
    check(Graph([Operator("Convolution2DTransposeBias", [source, weights, bias], graph.outputs, {}, options)]))


@parametrize("padding", [SAME, VALID])
def test_3d_convolution(padding):
    options = {"padding": padding, "strideD": 2, "strideH": 1, "strideW": 2, "dilationHFactor": 2}
    check(layers.weighted("CONV_3D", (2, 5, 7, 6, 3), (2, 3, 3, 3, 10), 4, "f32", True, **options))


def test_3d_transposed_convolution():
    options = {"padding": SAME, "strideD": 2, "strideH": 1, "strideW": 2, "size": [1, 6, 4, 9, 7]}
    check(layers.weighted("CONV_3D_TRANSPOSE", (1, 3, 4, 5, 3), (2, 3, 3, 7, 3), 3, "f32", True, **options))


@parametrize("kind", KINDS + ["i8i4", "dynamic4", "block4"])
@parametrize(
    "shape, outputs, options",
    [
        ((1, 64), 10, {"fusedActivationFunction": RELU}),
        ((13, 96), 70, {"bias": False}),
        ((2, 3, 32), 1, {"keepNumDims": True}),
        ((2, 1, 3, 128), 17, {}),
    ],
)
def test_fully_connected(kind, shape, outputs, options):
    check(layers.fully_connected(shape, kind, outputs, **options))


@parametrize(
    "make",
    [
        lambda: layers.fully_connected((3, 40), "dynamic", 9),
        lambda: layers.convolution((1, 5, 5, 8), "dynamic", 9, (3, 3)),
    ],
)
def test_dynamic_range_weights_of_early_converters(make):
    graph = make()
    weights = graph.operators[0].inputs[1]
    weights.type, weights.scale = "uint8", weights.scale[0]
    host = engines.open_reference(write(graph))
    check(graph, expect=lambda x: engines.run(host, [x]))
    check(graph)


def test_fully_connected_flattens_its_input():
    check(layers.weighted("FULLY_CONNECTED", (2, 3, 5), (4, 15), 0, "f32", True))


def test_dynamic_fully_connected_applies_a_fused_tanh():
    graph = layers.fully_connected((3, 32), "dynamic", 8)
    linear = engines.open_reference(write(graph))
    graph.operators[0].options["fusedActivationFunction"] = TANH
    fused = engines.open_reference(write(graph))
    inputs = layers.sample_inputs(graph)
    np.testing.assert_allclose(engines.run(fused, inputs)[0], np.tanh(engines.run(linear, inputs)[0]), atol=1e-5)
    graph.inputs[0].bounds = (-1, 1)
    check(graph, expect=lambda x: engines.run(fused, [x]))


def test_fused_tanh_that_the_host_ignores_stays_with_it():
    check(layers.convolution((1, 4, 4, 3), "f32", 4, (1, 1), activation=TANH), left=["CONV_2D"])


@parametrize("computed", [[1], [2], [1, 2]])
@parametrize(
    "make",
    [
        lambda: layers.convolution((1, 6, 6, 5), "f32", 7, (3, 3)),
        lambda: layers.depthwise((1, 6, 6, 5), "f32", (3, 3), multiplier=2),
        lambda: layers.fully_connected((3, 20), "f32", 9),
    ],
)
def test_weights_that_change_with_every_run(make, computed):
    graph = make()
    for position in computed:
        graph.operators[0].inputs[position].data = None
    check(graph)


@parametrize("kind", ["i8t", "dynamic", "dynamic4"])
def test_dequantized_weights_compute_in_float(kind):
    graph, source = Graph(), data((1, 5, 5, 8), "f32")
    stored, bias = layers.weights(graph, (6, 1, 1, 8), kind, 0, source)
    weights = graph.add("DEQUANTIZE", [stored], Tensor(stored.shape))
    graph.add("CONV_2D", [source, weights, bias], Tensor((1, 5, 5, 6)), strideH=1, strideW=1)
    check(graph)


@parametrize("kind", ["f32", "f16", "i8"])
@parametrize(
    "first, second, options",
    [
        ((5, 7), (7, 3), {}),
        ((2, 3, 9, 20), (2, 3, 20, 17), {}),
        ((2, 1, 7, 5), (3, 7, 4), {"adjX": True}),
        ((4, 6), (2, 19, 6), {"adjY": True}),
        ((3, 6, 4), (3, 5, 6), {"adjX": True, "adjY": True}),
    ],
)
@parametrize("constant_second", [False, True])
def test_batch_matmul(kind, first, second, options, constant_second):
    graph = layers.batch_matmul(first, second, kind, **options)
    if constant_second:
        frozen(graph.operators[0].inputs[1])
    check(graph)


@parametrize("second, options", [((32, 9), {}), ((9, 32), {"adjY": True}), ((2, 32, 9), {})])
def test_dynamic_batch_matmul(second, options):
    check(single("BATCH_MATMUL", [data((2, 5, 32), "f32"), frozen(data(second, "i8", offset=0))], **options))


def sparse(dense, block):
    """Compresses the last axis of a matrix or filter, in blocks of `block` elements."""
    blocks = dense.reshape(-1, dense.shape[-1] // block, block)
    kept = blocks.any(-1)
    index = schema.SparseIndexVector.Int32Vector
    segments = schema.Int32VectorT([0, *np.cumsum(kept.sum(-1)).tolist()])
    levels = [schema.DimensionMetadataT(denseSize=size) for size in dense.shape[:-1]]
    levels.append(
        schema.DimensionMetadataT(1, 0, index, segments, index, schema.Int32VectorT(kept.nonzero()[1].tolist()))
    )
    levels += [schema.DimensionMetadataT(denseSize=block)] * (block > 1)
    sparsity = schema.SparsityParametersT(list(range(len(levels))), [dense.ndim - 1] * (block > 1), levels)
    return Tensor(dense.shape, dense.dtype.name, data=blocks[kept], sparsity=sparsity)


def mostly_zero(shape, dtype):
    random = np.random.default_rng(1)
    return (random.uniform(-1, 1, shape) * (random.uniform(size=shape) < 0.2)).astype(dtype)


@parametrize("block", [1, 4])
@parametrize("dtype", ["float32", "float16"])
def test_sparse_weights(block, dtype):
    graph, stored = Graph(), sparse(mostly_zero((24, 1, 1, 16), dtype), block)
    weights = graph.add("DENSIFY", [stored], Tensor(stored.shape, dtype))
    if dtype == "float16":
        weights = graph.add("DEQUANTIZE", [weights], Tensor(stored.shape))
    inputs = [data((1, 6, 6, 16), "f32"), weights, constant(np.ones(24, np.float32))]
    graph.add("CONV_2D", inputs, Tensor((1, 6, 6, 24)), strideH=1, strideW=1)
    check(graph)


@parametrize("block", [1, 4])
def test_sparse_fully_connected(block):
    dense = mostly_zero((12, 16), "float32")
    graph = Graph()
    graph.add("FULLY_CONNECTED", [data((3, 16), "f32"), sparse(dense, block), None], Tensor((3, 12)))
    check(graph, expect=lambda x: [x @ dense.T])


@parametrize("dtype", ["float32", "int8"])
def test_sparse_constant_that_is_no_weight(dtype):
    dense = (mostly_zero((6, 16), "float32") * 100).astype(dtype)
    graph = Graph()
    parts = [Tensor((1, 16), dtype), graph.add("DENSIFY", [sparse(dense, 4)], Tensor(dense.shape, dtype))]
    graph.add("CONCATENATION", parts, Tensor((7, 16), dtype), axis=0)
    check(graph, expect=lambda x: [np.concatenate([x, dense])])


def test_sparse_index_out_of_range_is_an_error():
    graph, stored = Graph(), sparse(mostly_zero((12, 16), "float32"), 1)
    stored.sparsity.dimMetadata[1].arrayIndices.values[-1] = 16
    graph.add("FULLY_CONNECTED", [data((3, 16), "f32"), stored, None], Tensor((3, 12)))
    with pytest.raises(RuntimeError, match="sparse constant is malformed"):
        engines.open_xnn(write(graph))


def test_transposed_convolution_with_a_computed_output_shape():
    graph = layers.transposed((2, 5, 4, 9), "f32", (10, 8, 6), (3, 3), (2, 2))
    convolution = graph.operators.pop()
    shape = graph.add("SHAPE", [convolution.inputs[2]], Tensor([4], "int32"), outType=schema.TensorType.INT32)
    size = graph.add("MUL", [shape, constant([1, 2, 2, 0])], Tensor([4], "int32"))
    convolution.inputs[0] = graph.add("ADD", [size, constant([0, 0, 0, 6])], Tensor([4], "int32"))
    graph.operators.append(convolution)
    check(infer_shapes(graph))
