"""Times every operator in every type, small and large, beside LiteRT, and lists the worst ratios first.

The peer is XNNPACK where it takes the operator, and LiteRT's own kernel where not. A type that LiteRT cannot run is
timed on xnn alone. Times include about half a microsecond of the interpreter's. Where its pages happen to lie can
move an engine's time by a fifth, so several copies of each take turns.
"""

import argparse
import contextlib
import json
import math
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from . import engines, layers, report, timing
from .arguments import parse_with_delegate, positive
from .layers import SAME, VALID, Shape, data, single
from .writer import Graph, write

# An image of 1,568 elements, and one of 200,704. Each case derives its shapes from one of them.
SIZES = {"small": (1, 7, 7, 32), "large": (1, 56, 56, 64)}

Make = Callable[[Shape, str], Graph]
REAL, ANY_WIDTH = "f32 f16 i8 u8", "f32 f16 i8"
WEIGHTED = "f32 f16 f16w i8 u8 dynamic"


def elementwise() -> Iterator[tuple[str, str, Make]]:
    for names, kinds in [
        ("LOGISTIC TANH RELU RELU6 HARD_SWISH GELU LOG_SOFTMAX L2_NORMALIZATION", REAL),
        ("ABS ELU EXP LOG RSQRT", ANY_WIDTH),
        ("CEIL COS FLOOR NEG ROUND SIGN SIN SQRT SQUARE", "f32 f16"),
    ]:
        for name in names.split():
            yield name, kinds, partial(layers.unary, name)
    yield "SOFTMAX", REAL, partial(layers.unary, "SOFTMAX", beta=1.0)
    yield "LEAKY_RELU", REAL, partial(layers.unary, "LEAKY_RELU", alpha=0.2)
    yield "GELU tanh", "f32 f16", partial(layers.unary, "GELU", approximate=True)
    yield "COMPLEX_ABS", "c64", lambda s, k: single("COMPLEX_ABS", [data(s, k)], data([], "f32"))
    yield "QUANTIZE from f32", "i8 u8", lambda s, k: single("QUANTIZE", [data(s, "f32")], data([], k))
    yield "QUANTIZE from i8", "i8 u8", lambda s, k: single("QUANTIZE", [data(s, "i8")], data([], k, 1 / 50))
    yield "DEQUANTIZE", "f16 i8 u8", lambda s, k: single("DEQUANTIZE", [data(s, k)], data([], "f32"))
    yield "CAST to f32", "f16 i32 i64 bool", lambda s, k: single("CAST", [data(s, k)], data([], "f32"))
    yield "CAST from f32", "f16 i32 bool", lambda s, k: single("CAST", [data(s, "f32")], data([], k))
    yield "SELECT_V2", "f32 i8", lambda s, k: single("SELECT_V2", [data(s, "bool"), x := data(s, k), data(s, k)], x)


def binary(name: str, second: Callable[[Shape], Shape], shape: Shape, kind: str) -> Graph:
    return layers.binary(name, shape, second(shape), kind)


def binaries() -> Iterator[tuple[str, str, Make]]:
    for names, kinds in [
        ("ADD SUB MUL MAXIMUM MINIMUM", REAL + " i32"),
        ("SQUARED_DIFFERENCE", ANY_WIDTH),
        ("DIV", "f32 f16 i32"),
        ("FLOOR_DIV FLOOR_MOD POW", "f32 i32"),
        ("EQUAL LESS", "f32 i8 i32"),
        ("LOGICAL_AND", "bool"),
    ]:
        for name in names.split():
            yield name, kinds, partial(binary, name, lambda s: s)
    for name in ("ADD", "MUL", "PRELU"):
        yield f"{name} by channel", REAL, partial(binary, name, lambda s: s[3:])
    yield "SUB by pixel", REAL, partial(binary, "SUB", lambda s: (*s[:3], 1))
    yield "MUL by scalar", REAL, partial(binary, "MUL", lambda s: ())


def simple(name: str, parameters: Callable[[Shape], list[Any]], **options: Any) -> Make:
    return lambda shape, kind: single(name, [data(shape, kind), *parameters(shape)], **options)


def reductions() -> Iterator[tuple[str, str, Make]]:
    for name in ("MEAN", "SUM", "REDUCE_MAX"):
        yield f"{name} of pixels", REAL, simple(name, lambda s: [[1, 2]])
        yield f"{name} of channels", REAL, simple(name, lambda s: [[3]])
    yield "ARG_MAX of channels", "f32 i8 u8", simple("ARG_MAX", lambda s: [3], output=data([], "i32"), outputType=2)
    yield "ARG_MAX of rows", "f32 i8 u8", simple("ARG_MAX", lambda s: [1], output=data([], "i32"), outputType=2)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield f"{name} 2x2/2", REAL, partial(layers.pool, name, window=(2, 2), stride=(2, 2), padding=VALID)
        yield f"{name} 3x3", REAL, partial(layers.pool, name, window=(3, 3), stride=(1, 1), padding=SAME)
    yield "AVERAGE_POOL_2D global", REAL, lambda s, k: layers.pool("AVERAGE_POOL_2D", s, k, s[1:3], (1, 1), VALID)
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield f"{name} x2", REAL, simple(name, lambda s: [[2 * s[1], 2 * s[2]]], halfPixelCenters=True)


def movements() -> Iterator[tuple[str, str, Make]]:
    margins = [[0, 0], [1, 1], [1, 1], [0, 0]]
    makers: dict[str, Make] = {
        "RESHAPE": simple("RESHAPE", lambda s: [[-1, s[3]]]),
        "TRANSPOSE to NCHW": simple("TRANSPOSE", lambda s: [[0, 3, 1, 2]]),
        "TRANSPOSE of pixels": simple("TRANSPOSE", lambda s: [[0, 2, 1, 3]]),
        "SLICE": simple("SLICE", lambda s: [[0, 1, 1, 0], [1, s[1] - 2, s[2] - 2, s[3] // 2]]),
        "STRIDED_SLICE": simple("STRIDED_SLICE", lambda s: [[0] * 4, list(s), [1, 1, 1, 2]]),
        "REVERSE_V2": simple("REVERSE_V2", lambda s: [[3]]),
        "PAD": simple("PAD", lambda s: [margins]),
        "PAD of channels": simple("PAD", lambda s: [[[0, 0], [0, 0], [0, 0], [0, 8]]]),
        "MIRROR_PAD": simple("MIRROR_PAD", lambda s: [margins]),
        "TILE": simple("TILE", lambda s: [[1, 2, 1, 2]]),
        "DEPTH_TO_SPACE": simple("DEPTH_TO_SPACE", lambda s: [], blockSize=2),
        "SPACE_TO_DEPTH": simple("SPACE_TO_DEPTH", lambda s: [], blockSize=7),
        "SPACE_TO_BATCH_ND": simple("SPACE_TO_BATCH_ND", lambda s: [[7, 7], [[0, 0], [0, 0]]]),
        "GATHER of rows": simple("GATHER", lambda s: [data([s[2]], "i32", bounds=(0, s[2]))], axis=2),
        "GATHER of channels": simple("GATHER", lambda s: [data([s[3]], "i32", bounds=(0, s[3]))], axis=3),
        "GATHER_ND": lambda s, k: single("GATHER_ND", [data(s[1:], k), data([*s[1:3], 2], "i32", bounds=(0, s[1]))]),
        "SPLIT": lambda s, k: single("SPLIT", [3, data(s, k)], count=2, numSplits=2),
        "UNPACK": lambda s, k: single("UNPACK", [data([*s, 2], k)], count=2, num=2, axis=4),
        "PACK": lambda s, k: single("PACK", [data(s, k), data(s, k)], valuesCount=2, axis=4),
        "CONCATENATION": lambda s, k: single("CONCATENATION", [data(s, k), data(s, k)], axis=3),
        "BROADCAST_TO": lambda s, k: single("BROADCAST_TO", [data([*s[:3], 1], k), list(s)]),
        "DYNAMIC_UPDATE_SLICE": lambda s, k: single(
            "DYNAMIC_UPDATE_SLICE", [data(s, k), data([1, 1, *s[2:]], k), [0] * 4]
        ),
    }
    for name, make in makers.items():
        yield name, ANY_WIDTH, make


def with_weights() -> Iterator[tuple[str, str, Make]]:
    matrices = WEIGHTED + " i8i4 dynamic4 block4"
    yield "CONV_2D 1x1", WEIGHTED, lambda s, k: layers.convolution(s, k, 2 * s[3], (1, 1))
    yield "CONV_2D 3x3", WEIGHTED, lambda s, k: layers.convolution(s, k, s[3], (3, 3))
    yield "CONV_2D stem", WEIGHTED, lambda s, k: layers.convolution((1, 4 * s[1], 4 * s[2], 3), k, 32, (3, 3), (2, 2))
    yield "CONV_2D in 4 groups", "f32 i8", lambda s, k: layers.convolution(s, k, s[3], (3, 3), groups=4)
    yield "DEPTHWISE_CONV_2D 3x3", WEIGHTED, partial(layers.depthwise, kernel=(3, 3))
    yield "DEPTHWISE_CONV_2D 5x5/2", WEIGHTED, partial(layers.depthwise, kernel=(5, 5), stride=(2, 2))
    yield "TRANSPOSE_CONV", WEIGHTED, lambda s, k: layers.transposed(s, k, (2 * s[1], 2 * s[2], 32), (3, 3), (2, 2))
    yield "FULLY_CONNECTED 1 row", matrices, lambda s, k: layers.fully_connected((1, 32 * s[1]), k, 18 * s[1])
    yield "FULLY_CONNECTED", matrices, lambda s, k: layers.fully_connected((2 * s[1], 8 * s[3]), k, 9 * s[1])
    yield "BATCH_MATMUL", ANY_WIDTH, lambda s, k: layers.batch_matmul((8, 2 * s[1], s[3]), (8, s[3], 2 * s[1]), k)
    yield "LSTM", "f32 i8 dynamic", lambda s, k: layers.lstm((1, s[1], 2 * s[3]), k, 2 * s[3])
    yield "RFFT2D", "f32", lambda s, k: single("RFFT2D", [data((s[1], 1, 8 * s[3]), k), [1, 8 * s[3]]], data([], "c64"))


def open_both(content: bytes, inputs: Any, arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The calls to time, by engine, and what is known of the engines."""
    ours, delegation = engines.open_counted(content, arguments.threads, **arguments.options)
    engines.run(ours, inputs)
    calls, peer_name = {"xnn": ours.invoke}, None
    with contextlib.suppress(RuntimeError):
        peer = engines.open_xnnpack(content, arguments.threads)
        engines.run(peer, inputs)
        peer_name = "XNNPACK" if peer._get_ops_details()[-1]["op_name"] == "DELEGATE" else "LiteRT"
        calls["peer"] = peer.invoke
    return calls, {"delegated": not delegation.left, "peer": peer_name}


def measure(graph: Graph, arguments: argparse.Namespace) -> dict[str, Any]:
    content, inputs = write(graph), layers.sample_inputs(graph)
    copies = [open_both(content, inputs, arguments) for _ in range(arguments.copies)]
    rounds: dict[str, list[float]] = {}
    for calls, _ in copies:
        for engine, times in timing.alternate(calls, arguments.seconds / len(copies), arguments.threads).items():
            rounds.setdefault(engine, []).extend(times)
    facts = copies[0][1]
    return facts | {
        "seconds": {engine: statistics.median(times) for engine, times in rounds.items()},
        "ratio": timing.speedup(rounds, "peer") if facts["peer"] else None,
    }


def describe(result: dict[str, Any]) -> dict[str, str]:
    row = {
        "case": result["case"] + ("" if result["delegated"] else " (left to the host)"),
        "peer": result["peer"] or "-",
    }
    row |= {f"{engine} us": report.microseconds(seconds) for engine, seconds in result["seconds"].items()}
    return row | ({"ratio": f"{result['ratio']:.2f}x"} if result["peer"] else {})


def mobilenet_depthwise() -> dict[str, Callable[[], Graph]]:
    # The image's size and channels, and the kernel's size and stride.
    early = [(112, 32, 3, 1), (112, 96, 3, 2), (56, 144, 3, 1), (56, 144, 3, 2), (28, 192, 3, 1), (14, 384, 3, 1)]
    late = [(14, 576, 3, 1), (7, 960, 3, 1), (56, 72, 5, 2), (28, 120, 5, 1), (14, 672, 5, 1), (7, 960, 5, 1)]
    return {
        f"DEPTHWISE_CONV_2D {k}x{k}/{s} {size}x{size}x{channels} {kind} mobilenet": partial(
            layers.depthwise, (1, size, size, channels), kind, (k, k), (s, s)
        )
        for size, channels, k, s in early + late
        for kind in ("i8", "u8")
    }


def cases() -> dict[str, Callable[[], Graph]]:
    return mobilenet_depthwise() | {
        f"{name} {kind} {size}": partial(make, shape, kind)
        for group in (elementwise, binaries, reductions, movements, with_weights)
        for name, kinds, make in group()
        for kind in kinds.split()
        for size, shape in SIZES.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare_operators", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", type=re.compile, default="", help="of the cases, such as 'POOL.*i8 large'"
    )
    parser.add_argument("-t", "--threads", type=positive, default=1)
    parser.add_argument("--seconds", type=float, default=0.05, help="of timing for each case; default: 0.05")
    parser.add_argument("--copies", type=positive, default=5, help="of each engine, in different memory; default: 5")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parse_with_delegate(parser)
    chosen = {name: make for name, make in cases().items() if arguments.pattern.search(name)}
    if not chosen:
        parser.error("no case matches the pattern")
    results: list[dict[str, Any]] = []
    for name, make in chosen.items():
        if sys.stderr.isatty():
            report.show_progress(f"[{len(results) + 1}/{len(chosen)}] {name}")
        results.append({"case": name} | measure(make(), arguments))
    report.show_progress("")
    results.sort(key=lambda result: result["ratio"] or math.inf)
    print(report.format_table(list(map(describe, results))))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
