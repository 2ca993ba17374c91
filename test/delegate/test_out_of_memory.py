"""Every allocation fails in turn: an error comes back or the result is right, and nothing leaks."""

import ctypes
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from scoreboard import engines, layers
from scoreboard.writer import write
from test_host import two_partitions
from test_lower_movement import computed_shapes
from test_lower_sequences import nested_composites, streaming

LIBRARY = Path(os.environ["XNN_DELEGATE"]).parents[1] / "test/delegate/libfailing_delegate.so"

MODELS = {
    "partitions": lambda: [two_partitions()],
    "shapes": lambda: [computed_shapes()],
    "variables": streaming,
    "composites": nested_composites,
    "blocks": lambda: [layers.fully_connected((2, 64), "block4", 8)],
    "lstm": lambda: [layers.lstm((1, 2, 8), "dynamic", 8)],
}


@pytest.mark.parametrize("name", MODELS)
def test_each_allocation_fails(name, monkeypatch):
    monkeypatch.setenv("XNN_DELEGATE", str(LIBRARY))
    library = ctypes.CDLL(LIBRARY)
    countdown, live = (ctypes.c_long.in_dll(library, v) for v in ("allocations_until_failure", "live_allocations"))
    graphs = MODELS[name]()
    content, inputs = write(*graphs), layers.sample_inputs(graphs[0])

    def run_twice():
        interpreter = engines.open_xnn(content, jit="never")
        return [engines.run(interpreter, inputs) for _ in range(2)]

    countdown.value = -1
    expected, before = run_twice(), live.value
    for successes in itertools.count():
        countdown.value = successes
        try:
            np.testing.assert_equal(run_twice(), expected)
        except (RuntimeError, ValueError) as error:
            assert "out of memory" in str(error)
        assert live.value == before, successes
        if countdown.value >= 0:
            break
    assert successes > 20
