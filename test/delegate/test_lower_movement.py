"""Operators that move, look up or make data, and shapes that are computed."""

import numpy as np
import pytest
from checking import check
from scoreboard import engines
from scoreboard.layers import data, frozen, infer_shapes, single, weights
from scoreboard.writer import Graph, Tensor, constant, write

parametrize = pytest.mark.parametrize
INT32, INT64 = 2, 4  # In the schema.


def int64(values):
    return constant(values, "int64")


@parametrize("kind", ["f32", "f16", "i8", "u8", "i32"])
@parametrize(
    "name, shape, parameters, options",
    [
        ("RESHAPE", (2, 3, 4), [[4, -1]], {}),
        ("RESHAPE", (2, 3, 4), [], {"newShape": [6, 1, 4]}),
        ("RESHAPE", (1, 1), [], {"newShape": [0]}),
        ("SQUEEZE", (1, 3, 1, 4), [], {}),
        ("SQUEEZE", (1, 3, 1, 4), [], {"squeezeDims": [-2]}),
        ("EXPAND_DIMS", (3, 4), [-1], {}),
        ("EXPAND_DIMS", (3, 4), [[1]], {}),
        ("TRANSPOSE", (19, 35), [[1, 0]], {}),
        ("TRANSPOSE", (2, 3, 4, 5, 6), [[3, 1, 2, 0, -1]], {}),
        ("SLICE", (4, 5, 6), [[1, 0, 2], [2, -1, 3]], {}),
        ("SLICE", (4, 5), [int64([1, 2]), int64([0, 3])], {}),
        ("STRIDED_SLICE", (6, 7, 8), [[1, -5, 7], [99, -1, 0], [2, 1, -3]], {}),
        ("STRIDED_SLICE", (6, 7, 8), [[2, 3], [0, 0], [1, -1]], {"beginMask": 2, "endMask": 3}),
        ("STRIDED_SLICE", (6, 7, 8), [[0, -1, 0], [6, 0, 5], [1, 1, 1]], {"shrinkAxisMask": 2}),
        ("STRIDED_SLICE", (6, 7, 8), [[0, 0, 2], [0, 0, 5], [1, 1, 1]], {"newAxisMask": 1, "ellipsisMask": 2}),
        ("REVERSE_V2", (3, 4, 5), [[-1]], {}),
        ("REVERSE_V2", (3, 4, 5), [[0, 1]], {}),
        ("PAD", (1, 4, 5, 3), [[[0, 0], [1, 2], [2, 1], [0, 5]]], {}),
        ("PAD", (3, 4), [int64([[1, 0], [0, 2]])], {}),
        ("MIRROR_PAD", (3, 4, 5), [[[1, 2], [0, 0], [4, 3]]], {"mode": 0}),
        ("MIRROR_PAD", (3, 4), [[[3, 1], [2, 4]]], {"mode": 1}),
        ("TILE", (2, 1, 3), [[2, 4, 3]], {}),
        ("BROADCAST_TO", (3, 1), [int64([2, 3, 5])], {}),
        ("DEPTH_TO_SPACE", (2, 3, 4, 18), [], {"blockSize": 3}),
        ("SPACE_TO_DEPTH", (2, 4, 6, 5), [], {"blockSize": 2}),
        ("SPACE_TO_BATCH_ND", (2, 5, 7, 3), [[2, 3], [[1, 0], [1, 1]]], {}),
        ("SPACE_TO_BATCH_ND", (2, 7, 3), [[4], [[0, 1]]], {}),
        ("BATCH_TO_SPACE_ND", (12, 3, 2, 3), [[2, 3], [[1, 0], [1, 2]]], {}),
        ("BATCH_TO_SPACE_ND", (8, 2, 3), [[4], [[0, 1]]], {}),
        ("GATHER", (5, 6, 7), [[[4, 0], [1, 1]]], {"axis": -2}),
        ("GATHER", (2, 6, 7), [int64([[4, 0, 3], [1, 1, 5]])], {"axis": 2, "batchDims": 1}),
        ("GATHER", (5, 6), [3], {}),
        ("GATHER_ND", (5, 6, 7), [[[4, 0], [1, 5], [2, 2]]], {}),
    ],
)
def test_movement(kind, name, shape, parameters, options):
    check(single(name, [data(shape, kind), *parameters], **options))


@parametrize("kind", ["f32", "i8", "i32"])
def test_pad_with_a_value(kind):
    check(single("PADV2", [data((1, 3, 4, 2), kind), [[0, 0], [1, 1], [2, 0], [0, 1]], frozen(data((1,), kind))]))


@parametrize(("value", "left"), [(2**63 - 1, []), (-(2**63), []), (2**53, []), (2**53 + 1, ["PADV2"])])
def test_pad_never_rounds_a_64_bit_value(value, left):
    graph = single("PADV2", [Tensor([2], "int64"), [[1, 0]], constant(np.array([value], np.int64))])
    interpreter, delegation = engines.open_counted(write(graph))
    assert engines.run(interpreter, [np.array([3, 4], np.int64)])[0].tolist() == [value, 3, 4]
    assert [name for name, _ in delegation.left] == left


@parametrize("kind", ["f32", "u8", "i32"])
@parametrize("axis", [0, -1])
class TestPieces:
    def test_split(self, kind, axis):
        check(single("SPLIT", [axis, data((6, 2, 9), kind)], count=3, numSplits=3))

    @parametrize("sizes", [[2, 4], [1, -1, 0, 2], [-1, 0], [3, -1]])
    def test_split_v(self, kind, axis, sizes):
        check(single("SPLIT_V", [data((6, 2, 6), kind), sizes, axis], count=len(sizes), numSplits=len(sizes)))

    def test_unpack(self, kind, axis):
        check(single("UNPACK", [data((3, 5, 3), kind)], count=3, num=3, axis=axis))

    def test_pack(self, kind, axis):
        check(single("PACK", [data((4, 5), kind) for _ in range(3)], valuesCount=3, axis=axis))

    @parametrize("count", [1, 2, 8])
    def test_concatenation(self, kind, axis, count):
        shapes = [(i + 1, 3, 4) if axis == 0 else (4, 3, i + 1) for i in range(count)]
        check(single("CONCATENATION", [data(shape, kind) for shape in shapes], axis=axis))


def test_concatenation_of_different_scales():
    check(single("CONCATENATION", [data((2, 30), "u8"), data((2, 9), "u8", 1 / 50, -20)], axis=1))


@parametrize("kind", ["f32", "i8"])
@parametrize("index_kind", ["i32", "i64"])
def test_dynamic_update_slice(kind, index_kind):
    position = data((3,), index_kind, bounds=(-1, 7))
    check(single("DYNAMIC_UPDATE_SLICE", [data((2, 9, 5), kind), data((2, 3, 4), kind), position]), calls=5)


def rows():
    return data((7,), "i32", bounds=(0, 20))


def test_gather_from_a_dequantized_constant():
    graph, stored = Graph(), constant(np.arange(80, dtype=np.int8).reshape(20, 4), scale=0.5, zero_point=9)
    graph.add("GATHER", [graph.add("DEQUANTIZE", [stored], Tensor(stored.shape)), rows()], Tensor((7, 4)))
    check(graph)


@parametrize("kind", ["f32", "f16w", "i8t", "dynamic", "dynamic4", "block4"])
def test_embedding_lookup(kind):
    graph = Graph()
    table, _ = weights(graph, (20, 64), kind, 0, data([], "f32"))
    del graph.operators[1:]
    graph.add("EMBEDDING_LOOKUP", [rows(), table], Tensor((7, 64)))
    check(graph)


@parametrize("axis", [-1, 0, 1])
def test_one_hot(axis):
    check(single("ONE_HOT", [data((3, 4), "i32", bounds=(-1, 7)), 6, 2.5, -1.0], data([], "f32"), axis=axis))


@parametrize("kind, code", [("i32", INT32), ("i64", INT64)])
def test_shape(kind, code):
    check(single("SHAPE", [data((3, 1, 4), "f32")], data([], kind), outType=code))


def test_rank():
    check(single("RANK", [data((3, 1, 4), "i8")], data([], "i32")))


@parametrize("kind", ["f32", "i32", "i64"])
def test_zeros_like_and_fill(kind):
    check(single("ZEROS_LIKE", [data((3, 5), kind)]))
    check(single("FILL", [[3, 5], data((), kind)]))


@parametrize("kind, bounds", [("i32", (2, 11, 3)), ("i32", (5, -5, -2)), ("f32", (0.5, 3.0, 0.1))])
def test_range(kind, bounds):
    check(single("RANGE", bounds, data([], kind)))


def test_broadcast_args():
    check(single("BROADCAST_ARGS", [[3, 1, 0, 1], [1, 4, 1, 1]], data([], "i32")))


def integers(graph, name, inputs, **options):
    inputs = [value if isinstance(value, Tensor) else constant(value) for value in inputs]
    return graph.add(name, inputs, Tensor([], "int32"), **options)


def computed_shapes():
    """Takes every kind of shape operand from the shape of an image."""
    graph, x = Graph(), data((2, 4, 6, 3), "f32", open_axes=(0, 1, 2))
    shape = integers(graph, "SHAPE", [x], outType=INT32)
    batch = integers(graph, "STRIDED_SLICE", [shape, [0], [1], [1]], shrinkAxisMask=1)
    half = integers(graph, "FLOOR_DIV", [shape, [1, 2, 2, 1]])
    for name, parameters in [
        ("RESHAPE", [integers(graph, "PACK", [batch, -1], valuesCount=2)]),
        ("RESIZE_BILINEAR", [integers(graph, "SLICE", [half, [1], [2]])]),
        ("SLICE", [constant([0, 1, 1, 0]), half]),
        ("STRIDED_SLICE", [constant([0, 0, 1, 0]), half, constant([1, 1, 1, 2])]),
        ("TILE", [half]),
        ("PAD", [integers(graph, "PACK", [half, shape], valuesCount=2, axis=1)]),
    ]:
        graph.add(name, [x, *parameters], Tensor([], open_axes=range(4)))
    graph.add("FILL", [half, constant(np.float32(7))], Tensor([], open_axes=range(4)))
    return infer_shapes(graph)


def test_computed_shapes():
    graph = computed_shapes()
    assert check(graph).partitions == 1
    graph.given_outputs = [operator.outputs[0] for operator in graph.operators]
    check(graph)


def test_shape_that_depends_on_data_stays_with_the_host():
    graph = Graph()
    x = graph.add("ABS", [data((4, 6), "f32")], Tensor([]))
    tiled = graph.add("TILE", [x, data((2,), "i32", bounds=(1, 4))], Tensor([]))
    graph.add("NEG", [tiled], Tensor([]))
    check(infer_shapes(graph), left=["TILE"], calls=5)


def test_shape_from_another_partition_stays_with_the_host():
    graph = Graph()
    x = graph.add("ABS", [data((4, 6), "f32")], Tensor([]))
    shape = integers(graph, "REVERSE_V2", [integers(graph, "SHAPE", [x], outType=INT32), [0]])
    sums = graph.add("CUMSUM", [x, constant(1)], Tensor([]))
    graph.add("NEG", [graph.add("RESHAPE", [sums, shape], Tensor([]))], Tensor([]))
    check(infer_shapes(graph), left=["CUMSUM", "RESHAPE"])
