import numpy as np
import pytest
from flatbuffers import flexbuffers
from scoreboard import engines
from scoreboard.layers import data, frozen, sample_inputs
from scoreboard.writer import Graph, Operator, Tensor, write

NAME = "TFLite_Detection_PostProcess"


def detector(kind, columns=6, **changes):
    options = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "_output_quantized": True}
    options |= {"max_detections": 25, "max_classes_per_detection": 1, "num_classes": 5, "_note": "ignored"}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.6, "use_regular_nms": False} | changes
    anchors = frozen(data((300, 4), kind, bounds=(0.1, 1)))
    inputs = [data((1, 300, 4), kind), data((1, 300, columns), kind), anchors]
    # Converters leave the outputs without a shape.
    return Graph([Operator(NAME, inputs, [Tensor(()) for _ in range(4)], {}, bytes(flexbuffers.Dumps(options)))])


def results(graph, left):
    ours, delegation = engines.open_counted(write(graph))
    assert [name for name, _ in delegation.left] == left
    host = engines.open_xnnpack(write(graph))
    return [engines.run(engine, sample_inputs(graph)) for engine in (ours, host)]


@pytest.mark.parametrize("kind", ["f32", "u8"])
@pytest.mark.parametrize("changes", [{}, {"columns": 5}, {"nms_score_threshold": 3.85}, {"nms_iou_threshold": 0.01}])
def test_detections_equal_the_hosts(kind, changes):
    ours, theirs = results(detector(kind, **changes), [])
    np.testing.assert_array_equal(ours[3], theirs[3], strict=True)
    count = int(theirs[3][0])
    assert count > 0
    for mine, expected in zip(ours[:3], theirs[:3], strict=True):
        assert mine.shape == expected.shape
        np.testing.assert_array_equal(mine[:, :count], expected[:, :count])
        assert not mine[:, count:].any()


@pytest.mark.parametrize("changes", [{"use_regular_nms": True}, {"max_classes_per_detection": 2}])
def test_other_forms_stay_with_the_host(changes):
    ours, theirs = results(detector("f32", **changes), [NAME])
    np.testing.assert_array_equal(ours[3], theirs[3])
