"""The delegate as a guest of the interpreter: options, partitions, resizing, subgraphs, threads and fork."""

import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xnn
from checking import check
from scoreboard import accuracy, engines, layers, networks
from scoreboard.editing import Editor
from scoreboard.layers import data, infer_shapes, sample_inputs, single
from scoreboard.writer import Graph, Operator, Tensor, constant, write
from test_lower_movement import computed_shapes

parametrize = pytest.mark.parametrize


@pytest.fixture(scope="module")
def network():
    return networks.make("mobilenet_v2", batch=1, size=96, width=0.35)["f32"]


def run_once(interpreter):
    return engines.run(interpreter, engines.random_inputs(interpreter))


def test_library_exports_only_create_and_destroy():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", xnn.library_path()], text=True)
    prefixes = ("tflite_plugin", "xnn")
    assert sorted(listing.split()) == [f"{p}_{verb}_delegate" for p in prefixes for verb in ("create", "destroy")]


# ---- Options ----


@parametrize(
    "options, message",
    [
        ({"threads": 2}, '"threads" is not one of max_isa, precision, jit, cache_dir, verbose, profile'),
        ({"max_isa": "mmx"}, "max_isa.*mmx.*scalar"),
        ({"precision": "f8"}, 'precision is "f8", not one of exact, bf16, f16'),
        ({"jit": "%s%n"}, 'jit is "%s%n", not one of auto, never, always'),
        ({"verbose": ""}, "not one of 0, 1, false, true"),
    ],
)
def test_bad_option_lists_the_valid_ones(options, message):
    with pytest.raises(ValueError, match=message):
        xnn.delegate(**options)


@parametrize("options", [{"max_isa": "scalar"}, {"jit": "always"}, {"jit": "never"}, {"precision": "exact"}])
def test_options_keep_results_right(options):
    check(layers.convolution((1, 9, 9, 8), "f32", 20, (3, 3)), **options)


def test_cache_dir(network, tmp_path):
    expected = run_once(engines.open_xnn(network))
    for _ in range(2):
        np.testing.assert_equal(run_once(engines.open_xnn(network, cache_dir=tmp_path)), expected)
        assert list(tmp_path.iterdir())


def test_silent_unless_verbose(capfd):
    content = write(single("CUMSUM", [data((4,), "f32"), 0]))
    run_once(engines.open_xnn(content, verbose=False))
    assert capfd.readouterr() == ("", "")
    engines.open_xnn(content, verbose=True, max_isa="scalar")
    assert capfd.readouterr().err == (
        "xnn: node 0 (CUMSUM) stays with the host: xnn has no such operator\n"
        "xnn: subgraph 0: 0 of 1 nodes delegated to scalar, partitions: 0\n"
    )


def test_verbose_keeps_control_characters_off_the_terminal(capfd):
    with pytest.raises(RuntimeError, match="unresolved custom op"):
        engines.open_xnn(write(Graph([Operator("a\x1b[2J\n", [Tensor([1])], [Tensor([1])])])), verbose=True)
    assert "node 0 (a?[2J?) stays" in capfd.readouterr().err


def two_partitions():
    """Both partitions and the host's node between them read one f16 constant each; the last is also the first."""
    graph = Graph()
    shared, hosts = (graph.add("DEQUANTIZE", [layers.frozen(data((6,), "f16"))], Tensor([6])) for _ in range(2))
    x = graph.add("ADD", [data((4, 6), "f32"), shared], Tensor([4, 6]))
    x = graph.add("CUMSUM", [x, constant(0)], Tensor([4, 6]))
    y = graph.add("CUMSUM", [hosts, constant(0)], Tensor([6]))
    graph.add("MUL", [graph.add("SUB", [x, y], Tensor([4, 6])), shared], Tensor([4, 6]))
    return graph


def test_profile(tmp_path):
    content = write(two_partitions())
    run_once(engines.open_xnn(content, profile=tmp_path / "table.txt"))
    table = (tmp_path / "table.txt").read_text()
    assert table.count("GOP/s") == 2
    run_once(engines.open_xnn(content, profile=tmp_path / "trace.json"))
    for name in ("trace.json", "trace.1.json"):
        assert json.loads((tmp_path / name).read_text())
    with pytest.raises(RuntimeError, match="profile: cannot write"):
        run_once(engines.open_xnn(content, profile=tmp_path / "missing/table.txt"))


# ---- Partitions ----


def test_constants_across_partitions():
    assert check(two_partitions(), left=["DEQUANTIZE", "CUMSUM", "CUMSUM"]).partitions == 2


def test_outputs_that_are_also_read_inside():
    graph = two_partitions()
    graph.given_outputs = [operator.outputs[0] for operator in graph.operators]
    check(graph, left=["DEQUANTIZE", "DEQUANTIZE", "CUMSUM", "CUMSUM"])


def test_preserving_all_tensors():
    graph = two_partitions()
    content, inputs = write(graph), sample_inputs(graph)
    reference = engines.open_reference(content, keep_tensors=True)
    resolver = engines.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    ours = engines.open_model(
        content,
        experimental_delegates=[xnn.delegate()],
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=True,
    )
    engines.run(reference, inputs), engines.run(ours, inputs)
    for detail in reference.get_tensor_details():
        np.testing.assert_allclose(ours.get_tensor(detail["index"]), reference.get_tensor(detail["index"]), rtol=1e-6)


def test_applying_the_delegate_twice():
    graph = two_partitions()
    ours = engines.open_model(write(graph), experimental_delegates=[xnn.delegate(), xnn.delegate()])
    np.testing.assert_equal(run_once(ours), run_once(engines.open_xnn(write(graph))))


@parametrize(
    "graph, name",
    [
        (lambda: single("RESHAPE", [data((1, 2, 1, 2, 1, 2, 3), "f32"), [-1]]), "RESHAPE"),
        (lambda: single("RESHAPE", [Tensor((2, 3), "float64"), [-1]]), "RESHAPE"),
        (lambda: single("RESHAPE", [data((2, 3), "i8"), [-1]], data([], "i8", 0.5)), "RESHAPE"),
        (lambda: single("MUL", [data((9,), "i16"), data((9,), "i16")]), "MUL"),
        (lambda: layers.binary("FLOOR_MOD", (9,), (9,), "i8"), "FLOOR_MOD"),
        (lambda: single("SOFTMAX", [data((2, 9), "f32")], beta=0.0), "SOFTMAX"),
        (lambda: single("SUM", [data((2, 9), "f32"), data((1,), "i32", bounds=(0, 2))]), "SUM"),
    ],
)
def test_what_xnn_lacks_stays_with_the_host(graph, name):
    check(graph(), left=[name])


def test_empty_tensors():
    graph = Graph()
    empty = graph.add("TANH", [data((0, 5), "f32")], Tensor([]))
    graph.given_outputs = [empty, graph.add("CONCATENATION", [empty, data((2, 5), "f32")], Tensor([]))]
    check(infer_shapes(graph))


def test_index_out_of_range_fails_the_call_and_nothing_else():
    graph = single("GATHER", [data((5, 3), "f32"), data((2,), "i32", bounds=(0, 5))])
    ours, (table, _) = engines.open_xnn(write(graph)), sample_inputs(graph)
    with pytest.raises(RuntimeError, match="xnn: .*ind"):
        engines.run(ours, [table, np.array([0, 5])])
    np.testing.assert_array_equal(engines.run(ours, [table, np.array([4, 0])])[0], table[[4, 0]])


# ---- Resizing and subgraphs ----


def resize(interpreter, shape):
    interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
    interpreter.allocate_tensors()


@parametrize(
    "graph, shapes",
    [
        (computed_shapes, [(1, 8, 4, 3), (3, 4, 10, 3), (2, 4, 6, 3)]),
        (two_partitions, [(1, 6), (40, 6)]),
        (lambda: layers.fully_connected((4, 8), "f32", 3), [(2, 16), (3, 2, 8)]),
        (lambda: layers.convolution((1, 5, 5, 3), "i8", 8, (3, 3), (2, 2)), [(2, 12, 9, 3), (1, 1, 1, 3)]),
    ],
)
def test_resizing(graph, shapes):
    content = write(graph())
    ours = engines.open_xnn(content)
    for shape in shapes:
        resize(ours, shape)
        editor = Editor(content)
        editor.graph.tensors[editor.graph.inputs[0]].shape = shape
        assert accuracy.find_faults(editor, run_once(ours), run_once(engines.open_reference(editor.pack()))) == []


def test_bad_shape_is_an_error_that_a_good_one_mends():
    content = write(layers.convolution((1, 5, 5, 3), "f32", 8, (3, 3)))
    ours = engines.open_xnn(content)
    expected = run_once(ours)
    for shape in [(1, 5, 5, 4), (1, 1, 1, 1, 5, 5, 3)]:
        with pytest.raises(RuntimeError, match="xnn: "):
            resize(ours, shape)
    resize(ours, (1, 5, 5, 3))
    np.testing.assert_equal(run_once(ours), expected)


@parametrize("padding", [layers.SAME, layers.VALID])
def test_allocating_before_the_resize_changes_nothing(padding):
    graph = layers.convolution((1, 24, 24, 32), "f32", 32, (3, 3), padding=padding)
    expected = run_once(engines.open_xnn(write(graph)))
    graph.inputs[0].shape, graph.inputs[0].open_axes = (1, 1, 1, 32), (1, 2)
    ours = engines.open_xnn(write(graph))
    if padding == layers.VALID:
        with pytest.raises(RuntimeError, match="xnn: .*kernel"):
            run_once(ours)
    resize(ours, (1, 24, 24, 32))
    np.testing.assert_equal(run_once(ours), expected)  # The same bits, so the same algorithm.


def test_signatures():
    first, second = layers.unary("NEG", (3,), "f32"), layers.unary("ABS", (2, 2), "f32")
    first.signature, second.signature = "negate", "magnitude"
    ours, delegation = engines.open_counted(write(first, second))
    assert delegation.delegated == 2
    for size in (2, 50):
        x = np.linspace(-1, 1, 2 * size, dtype=np.float32).reshape(2, size)
        np.testing.assert_array_equal(ours.get_signature_runner("magnitude")(input0=x)["output0"], abs(x))
        np.testing.assert_array_equal(ours.get_signature_runner("negate")(input0=x[0])["output0"], -x[0])


def test_loop_whose_tensor_grows():
    def state():
        return [Tensor([], "int32", bounds=(0, 3)), Tensor([3], open_axes=[0])]

    condition, body = Graph(given_inputs=state()), Graph(given_inputs=state())
    condition.add("LESS", [condition.inputs[0], constant(4)], Tensor([], "bool"))
    counter, values = state()
    body.add("ADD", [body.inputs[0], constant(1)], counter)
    body.add("CONCATENATION", [body.inputs[1], body.add("NEG", [body.inputs[1]], state()[1])], values)
    loop = Operator("WHILE", state(), state(), {"condSubgraphIndex": 1, "bodySubgraphIndex": 2})
    main = Graph([loop])
    main.add("TANH", [loop.outputs[1]], state()[1])
    check(main, condition, body, left=["WHILE"], calls=4)


# ---- Threads and processes ----


def thread_count():
    return len(os.listdir("/proc/self/task"))


@parametrize("threads", [2, 3])
def test_pool_follows_the_thread_count_and_changes_no_bit(network, threads):
    expected, before = run_once(engines.open_xnn(network)), thread_count()
    ours = engines.open_xnn(network, threads)
    np.testing.assert_equal(run_once(ours), expected)
    assert thread_count() >= before + threads - 1


def test_interpreters_run_at_once(network):
    expected, delegates = run_once(engines.open_xnn(network)), [xnn.delegate()]

    def work(threads):
        interpreter = engines.open_model(network, experimental_delegates=delegates, num_threads=threads)
        return [run_once(interpreter) for _ in range(10)]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(work, [1, 2, 1, 2])), [[expected] * 10] * 4)


def test_interpreter_outlives_its_delegate(network):
    ours = engines.open_xnn(network, 2)
    expected = run_once(ours)
    ours._delegates = []
    np.testing.assert_equal(run_once(ours), expected)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork(network):
    used, idle = engines.open_xnn(network, 2), engines.open_xnn(network, 2)
    expected = run_once(used)
    child = os.fork()
    if not child:
        try:
            signal.alarm(20)
            del idle
            results = [run_once(used), run_once(engines.open_xnn(network, 2))]
            os._exit(int(not np.array_equal(results, [expected] * 2)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_equal(run_once(used), expected)


def test_manual_lists_exactly_the_operators_that_have_a_lowering():
    root = Path(__file__).resolve().parents[2]
    lowered = re.findall(r'\{"([\w.]+)", xnn_lower_', (root / "delegate/lowerings.c").read_text())
    table = (root / "docs/delegate.md").read_text().split("| Group |")[1].split("\n\n")[0]
    listed = [name for row in table.splitlines()[2:] for name in re.findall(r"`(.*?)`", row.split("|")[2])]
    assert sorted(listed) == sorted(lowered)
