"""LSTMs, Fourier transforms, attention, composites and variables."""

import numpy as np
import pytest
import xnn
from checking import check
from flatbuffers import flexbuffers
from scoreboard import engines, layers
from scoreboard.layers import data, frozen, sample_inputs, single
from scoreboard.writer import Graph, Operator, Tensor, constant, write

parametrize = pytest.mark.parametrize
ATTENTION = "odml.scaled_dot_product_attention"


@parametrize("kind", ["f32", "i8", "dynamic"])
@parametrize("options", [{}, {"timeMajor": True, "cellClip": 0.75}])
def test_sequence_lstm(kind, options):
    check(layers.lstm((2, 5, 19), kind, 21, **options), calls=4)


def test_lstm_step():
    check(layers.lstm((3, 19), "f32", 21), calls=4)


def test_lstm_state_is_reset_by_the_host_and_untouched_by_a_profile(tmp_path):
    graph = layers.lstm((1, 3, 8), "f32", 8)
    ours, inputs = engines.open_xnn(write(graph), profile=tmp_path / "profile"), sample_inputs(graph)
    first, second = engines.run(ours, inputs), engines.run(ours, inputs)
    assert not np.array_equal(first, second)
    ours.reset_all_variables()
    np.testing.assert_array_equal(engines.run(ours, inputs), first)


def test_lstm_with_peepholes_stays_with_the_host():
    graph = layers.lstm((1, 3, 8), "f32", 8)
    graph.operators[0].inputs[9:12] = [frozen(data((8,), "f32")) for _ in range(3)]
    check(graph, left=["UNIDIRECTIONAL_SEQUENCE_LSTM"])


@parametrize("samples, length", [(64, 64), (400, 512), (20, 8)])
def test_real_fft(samples, length):
    check(single("RFFT2D", [data((3, 1, samples), "f32"), [1, length]], data([], "c64")))


def test_fft_of_two_axes_stays_with_the_host():
    check(single("RFFT2D", [data((4, 8), "f32"), [4, 8]], data([], "c64")), left=["RFFT2D"])


# ---- Attention and composites ----


def attention_operands(key_heads):
    return [Tensor(shape) for shape in [(2, 5, 4, 16), (2, 9, key_heads, 16), (2, 9, key_heads, 16), (1, 1, 5, 9)]]


def attend(query, key, value, mask, scale=0.25, logit_cap=None):
    key, value = (np.repeat(x, query.shape[2] // x.shape[2], 2).astype(np.float64) for x in (key, value))
    scores = np.einsum("bthc,bkhc->bhtk", query, key) * scale
    scores = (logit_cap * np.tanh(scores / logit_cap) if logit_cap else scores) + mask
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return [np.einsum("bhtk,bkhc->bthc", shares / shares.sum(-1, keepdims=True), value)]


@parametrize("key_heads", [1, 2, 4])
@parametrize("options", [{}, {"scale": 0.1}, {"scale": 1, "logit_cap": 3.3}])
def test_attention(key_heads, options):
    encoded = bytes(flexbuffers.Dumps(options))
    graph = Graph([Operator(ATTENTION, attention_operands(key_heads), [Tensor((2, 5, 4, 16))], {}, encoded)])
    check(graph, expect=lambda *inputs: attend(*inputs, **options))


def test_attention_with_unknown_or_damaged_options_is_declined():
    good = bytes(flexbuffers.Dumps({"scale": 0.5}))
    bad = [bytes(flexbuffers.Dumps(options)) for options in ({"window": 4}, {"scale": "big"}, [1.0])]
    for options in bad + [good[start:] for start in range(1, len(good))]:
        graph = Graph([Operator(ATTENTION, attention_operands(4), [Tensor((2, 5, 4, 16))], {}, options)])
        with pytest.raises(RuntimeError, match="unresolved custom op"):
            engines.open_xnn(write(graph))


def composite(graph, name, inputs, output, subgraph, **attributes):
    encoded = list(flexbuffers.Dumps(attributes))
    options = {"name": name, "decompositionSubgraphIndex": subgraph, "compositeAttributes": encoded}
    graph.operators.append(Operator("STABLEHLO_COMPOSITE", inputs, [output], options))
    return output


def test_attention_composite_needs_no_decomposition():
    graph, body = Graph(), Graph(given_inputs=attention_operands(2))
    composite(graph, ATTENTION, attention_operands(2), Tensor((2, 5, 4, 16)), 1, scale=0.3)
    body.add("NEG", [body.inputs[0]], Tensor((2, 5, 4, 16)))
    check(graph, inlined=[body], expect=lambda *inputs: attend(*inputs, scale=0.3))


def difference(names):
    """A decomposition that computes 2 * (a - b)."""
    a, b = (Tensor((3, 8), name=name) for name in names)
    body = Graph(given_inputs=[a, b])
    body.add("MUL", [body.add("SUB", [a, b], Tensor((3, 8))), constant(2.0)], Tensor((3, 8)))
    return body


def nested_composites():
    graph, outer = Graph(), Graph(given_inputs=[Tensor((3, 8))])
    composite(outer, "inner", [outer.add("ABS", outer.inputs, Tensor((3, 8))), outer.inputs[0]], Tensor((3, 8)), 1)
    x = composite(graph, "inner", [Tensor((3, 8)), frozen(Tensor((3, 8)))], Tensor((3, 8)), 1)
    graph.add("TANH", [composite(graph, "outer", [x], Tensor((3, 8)), 2)], Tensor((3, 8)))
    return graph, difference(["arg0", "arg1"]), outer


def test_composites_are_inlined():
    graph, *bodies = nested_composites()
    assert check(graph, inlined=bodies).partitions == 1


def test_composite_with_operands_in_doubt_stays_with_the_host():
    graph = Graph()
    composite(graph, "difference", [Tensor((3, 8)), Tensor((3, 8))], Tensor((3, 8)), 1)
    check(graph, difference(["a", "b"]), left=["STABLEHLO_COMPOSITE"])


# ---- Variables ----


def handle(graph, name="state"):
    return graph.add("VAR_HANDLE", [], Tensor([], "resource"), container="", sharedName=name)


def assign(graph, variable, value):
    graph.operators.append(Operator("ASSIGN_VARIABLE", [variable, value], []))


def streaming(kind="f32", between=None):
    """Keeps the last four rows of its inputs. `between` is an operator between the read and the assignment."""
    main, initialiser = Graph([Operator("CALL_ONCE", [], [], {"initSubgraphIndex": 1})]), Graph()
    assign(initialiser, handle(initialiser), frozen(data((4, 6), kind)))
    state = handle(main)
    history = main.add("READ_VARIABLE", [state], data((4, 6), kind))
    joined = main.add("CONCATENATION", [history, data((1, 6), kind, open_axes=[0])], data((5, 6), kind))
    if between:
        joined = main.add(between, [joined, constant(1)], data((5, 6), kind))
    bounds = [constant(values) for values in ([-4], [0], [1])]
    assign(main, state, main.add("STRIDED_SLICE", [joined, *bounds], data((4, 6), kind), endMask=1))
    main.given_outputs = [joined, history, main.add("READ_VARIABLE", [state], data((4, 6), kind))]
    return main, initialiser


@parametrize("kind", ["f32", "i8"])
def test_variables(kind):
    check(*streaming(kind), left=["CALL_ONCE"], calls=7)


def test_variable_in_two_partitions():
    check(*streaming(between="CUMSUM"), left=["CALL_ONCE", "CUMSUM"], calls=7)


def test_variable_survives_a_resize():
    main, initialiser = streaming()
    interpreters = [open_model(write(main, initialiser)) for open_model in (engines.open_xnn, engines.open_reference)]
    for seed, rows in enumerate([1, 3, 3, 2]):
        main.inputs[0].shape = (rows, 6)
        for interpreter in interpreters:
            interpreter.resize_tensor_input(0, (rows, 6))
            interpreter.allocate_tensors()
        ours, theirs = (engines.run(interpreter, sample_inputs(main, seed)) for interpreter in interpreters)
        np.testing.assert_equal(ours, theirs)


def test_interpreters_that_share_a_delegate_keep_their_own_variables():
    main, initialiser = streaming()
    content, delegates = write(main, initialiser), [xnn.delegate()]
    first, second = (engines.open_model(content, experimental_delegates=delegates) for _ in range(2))
    fresh = engines.run(first, sample_inputs(main))
    engines.run(first, sample_inputs(main, 1))
    del first
    np.testing.assert_equal(engines.run(second, sample_inputs(main)), fresh)


def test_signatures_share_a_variable():
    store, load = Graph(signature="store"), Graph(signature="load")
    assign(store, handle(store), store.add("NEG", [Tensor((2, 3))], Tensor((2, 3))))
    load.add("READ_VARIABLE", [handle(load)], Tensor((2, 3)))
    ours, delegation = engines.open_counted(write(store, load))
    assert delegation.left == []
    with pytest.raises(RuntimeError, match="read before it is assigned"):
        ours.get_signature_runner("load")()
    for value in sample_inputs(store, 0) + sample_inputs(store, 1):
        ours.get_signature_runner("store")(input0=value)
        np.testing.assert_array_equal(ours.get_signature_runner("load")()["output0"], -value)


def test_variable_of_two_shapes_stays_with_the_host():
    main, initialiser = streaming()
    assign(initialiser, initialiser.operators[0].outputs[0], frozen(Tensor((2,))))
    initialiser.operators[1:] = initialiser.operators[:0:-1]
    left = ["CALL_ONCE"] + ["VAR_HANDLE", "READ_VARIABLE"] * 2 + ["ASSIGN_VARIABLE"] * 3
    check(main, initialiser, left=left, calls=3)
