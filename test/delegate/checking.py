"""Runs a model in LiteRT with the delegate and with the reference kernels, and compares."""

from scoreboard import accuracy, engines
from scoreboard.editing import Editor
from scoreboard.layers import sample_inputs
from scoreboard.writer import write


def check(graph, *subgraphs, inlined=(), left=(), calls=2, expect=None, **options):
    """`left` names the operators that must stay with the host. `expect` computes outputs that LiteRT cannot.

    LiteRT does not offer the delegate the `inlined` subgraphs, those of the composites that it has taken.
    """
    content = write(graph, *subgraphs, *inlined)
    ours, delegation = engines.open_counted(content, **options)
    assert sorted(name for name, _ in delegation.left) == sorted(left), delegation.left
    assert delegation.delegated == sum(len(g.operators) for g in (graph, *subgraphs)) - len(left)
    reference = None if expect else engines.open_reference(accuracy.oracle_of(content))
    for seed in range(calls):
        inputs = sample_inputs(graph, seed)
        expected = expect(*inputs) if expect else engines.run(reference, inputs)
        faults = accuracy.find_faults(Editor(content), engines.run(ours, inputs), expected)
        assert not faults, faults
    return delegation
