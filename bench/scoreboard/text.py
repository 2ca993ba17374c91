"""Checks converted text models against their publishers' results, and times them and attention beside XNNPACK."""

import argparse
import os
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from . import engines, timing
from .writer import Graph, Tensor, constant, write

Call = Callable[[], object]

# Heads, tokens, keys and channels.
ATTENTION_SHAPES = [(12, 1024, 1024, 64), (12, 1024, 1024, 32), (8, 1024, 1024, 128), (8, 1, 4096, 64)]


def report(name: str, calls: Mapping[str, Call], arguments: argparse.Namespace, remark: str = "") -> None:
    rounds = timing.alternate(calls, arguments.seconds, arguments.threads)
    seconds = statistics.median(rounds["xnn"])
    ratios = "".join(f"  {timing.speedup(rounds, peer):.2f}x {peer}" for peer in calls if peer != "xnn")
    print(f"{name:48}{1e3 * seconds:8.2f} ms{ratios}  {remark}")


def open_both(model: engines.Model, threads: int) -> dict[str, Interpreter]:
    ours, delegation = engines.open_counted(model, threads)
    if delegation.left:
        raise SystemExit(f"not delegated whole: {sorted(set(delegation.left))}")
    return {"xnn": ours, "XNNPACK": engines.open_xnnpack(model, threads)}


def measure_attention(heads: int, tokens: int, keys: int, channels: int, arguments: argparse.Namespace) -> None:
    graph, rows, scores = Graph(), [1, heads, tokens, channels], [1, heads, tokens, keys]
    query = graph.add("MUL", [Tensor(rows), constant(channels**-0.5)], Tensor(rows))
    products = graph.add("BATCH_MATMUL", [query, Tensor([1, heads, keys, channels])], Tensor(scores), adjY=True)
    weights = graph.add("SOFTMAX", [products], Tensor(scores), beta=1.0)
    graph.add("BATCH_MATMUL", [weights, Tensor([1, heads, keys, channels])], Tensor(rows))
    interpreters = open_both(write(graph), arguments.threads)
    ours, theirs = (engines.run(each, engines.random_inputs(each))[0] for each in interpreters.values())
    calls = {name: each.invoke for name, each in interpreters.items()}
    name = f"attention: {heads} x {tokens} x {keys} x {channels}"
    report(name, calls, arguments, f"off XNNPACK by {np.abs(ours - theirs).max():.1e}")


def open_onnx(path: Path, threads: int, ids: np.ndarray, mask: np.ndarray) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    inputs = {name: value.astype(np.int64) for name, value in inputs.items()}
    return lambda: session.run(None, inputs)


def measure_encoder(path: Path, arguments: argparse.Namespace) -> bool:
    known = np.load(path.with_name("minilm.npz"))
    interpreters = open_both(path, arguments.threads)
    ours, _ = (engines.run(each, [known["ids"], known["mask"]])[0] for each in interpreters.values())
    calls: dict[str, Call] = {name: each.invoke for name, each in interpreters.items()}
    if arguments.onnx:
        calls["ONNX Runtime"] = open_onnx(arguments.onnx, arguments.threads, known["ids"], known["mask"])
    error = np.abs(ours - known["embedding"]).max()
    report(path.stem, calls, arguments, f"off PyTorch by {error:.1e}")
    return bool(error < 1e-5)


class Decoder:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.runners = {name[:7]: interpreter.get_signature_runner(name) for name in interpreter.get_signature_list()}
        details = self.runners["decode"].get_input_details()
        self.cache = {name: np.zeros(details[name]["shape"], np.float32) for name in details if "kv_cache" in name}

    def run(self, signature: str, tokens: np.ndarray, start: int) -> np.ndarray | None:
        details = self.runners[signature].get_input_details()
        positions = np.arange(start, start + details["input_pos"]["shape"][0], dtype=np.int32)
        inputs = {"tokens": np.resize(tokens, (1, len(positions))).astype(np.int32), "input_pos": positions}
        if "mask" in details:
            hidden = np.arange(details["mask"]["shape"][-1]) > positions[:, None]
            inputs["mask"] = np.where(hidden, -np.inf, 0).astype(np.float32)[None, None]
        self.cache = self.runners[signature](**inputs, **self.cache)
        return self.cache.pop("logits", None)

    def predict(self, prompt: np.ndarray, answer: np.ndarray) -> np.ndarray:
        """The most likely token at each place in the answer, given the tokens before it."""
        self.run("prefill", prompt[:-1], 0)
        tokens = np.concatenate([prompt[-1:], answer[:-1]])
        logits = (self.run("decode", token, len(prompt) - 1 + i) for i, token in enumerate(tokens))
        return np.array([np.argmax(np.asarray(each)) for each in logits])

    def repeat(self, signature: str) -> Call:
        """The latest run again. A signature runner would also time its copies of the cache to and from NumPy."""
        return lambda: self.interpreter._interpreter.Invoke(self.runners[signature]._subgraph_index)


def report_bandwidth(call: Call, size: int, arguments: argparse.Namespace) -> None:
    """Times a call that moves `size` bytes beside one thread that only reads as many."""
    memory = np.ones(size // 4, np.int32)
    rounds = timing.alternate({"xnn": call, "read": memory.max}, arguments.seconds, arguments.threads)
    ours, read = (size / statistics.median(seconds) / 1e9 for seconds in rounds.values())
    print(f"    {ours:.1f} GB/s of weights and cache: {timing.speedup(rounds, 'read'):.0%} of a plain read, {read:.1f}")


def measure_decoder(path: Path, arguments: argparse.Namespace) -> bool:
    known = np.load(path.with_name("smollm2.npz"))
    answer = known["answer"][: arguments.tokens]
    decoders = {name: Decoder(each) for name, each in open_both(path, arguments.threads).items()}
    same = {name: int((each.predict(known["prompt"], answer) == answer).sum()) for name, each in decoders.items()}
    report(f"{path.stem}: prefill", {name: each.repeat("prefill") for name, each in decoders.items()}, arguments)
    remark = f"{same['xnn']} of {len(answer)} tokens as in PyTorch (XNNPACK: {same['XNNPACK']})"
    calls = {name: each.repeat("decode") for name, each in decoders.items()}
    report(f"{path.stem}: decode", calls, arguments, remark)
    cache = sum(array.nbytes for array in decoders["xnn"].cache.values())
    report_bandwidth(calls["xnn"], path.stat().st_size + 2 * cache, arguments)
    return "f32" not in path.stem or same["xnn"] == len(answer)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/text_models", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="files from convert_text_models.py; none: attention alone")
    parser.add_argument("-t", "--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1, help="to time each for")
    parser.add_argument("--tokens", type=int, help="check only this many tokens of a decoder's answer")
    parser.add_argument("--onnx", type=Path, help="the encoder as an ONNX file, to time ONNX Runtime too")
    arguments = parser.parse_args()
    for shape in [] if arguments.models else ATTENTION_SHAPES:
        measure_attention(*shape, arguments)
    right = [
        (measure_encoder if "minilm" in path.stem else measure_decoder)(path, arguments) for path in arguments.models
    ]
    return 0 if all(right) else 1


if __name__ == "__main__":
    raise SystemExit(main())
