"""Published models, where a folder of them lies beside the checkout or XNN_SHARED names one."""

import csv
import os
import platform
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scoreboard import accuracy, engines
from scoreboard.layers import single
from scoreboard.writer import Tensor, write

SHARED = Path(os.environ.get("XNN_SHARED") or Path(__file__).resolve().parents[3] / "shared")
if not (SHARED / "models/suite.tsv").is_file():
    pytest.skip(f"{SHARED} has no models", allow_module_level=True)

parametrize = pytest.mark.parametrize
SUITE = {
    row["model"]: row for row in csv.DictReader((SHARED / "models/suite.tsv").read_text().splitlines(), delimiter="\t")
}
STREAMING = [name for name, row in SUITE.items() if "VARIABLE" in row["operators"] or "LSTM" in row["operators"]]
EIGHT_BIT = [name for name, row in SUITE.items() if "f32" not in row["operators"].replace("PostProcess/u8>f32", "")]
ISAS = {
    "x86_64": ["scalar", "sse41", "avx2", "avxvnni", "avx512", "avx512vnni"],
    "aarch64": ["scalar", "neon", "neondot"],
}


def path_of(name):
    return SHARED / f"models/{name}.tflite"


@parametrize("name", SUITE)
def test_delegated_whole(name):
    _, delegation = engines.open_counted(path_of(name))
    assert {operator for operator, _ in delegation.left} <= {"CALL_ONCE"}
    assert delegation.delegated == delegation.nodes - len(delegation.left)


@parametrize("name", SUITE)
def test_every_operator_is_right(name):
    assert accuracy.check_operators(path_of(name).read_bytes()) == []


@parametrize("name", SUITE)
def test_whole_model_is_right(name):
    calls = 100 if name in STREAMING else min(20, 1 + int(100 / (1 + float(SUITE[name]["MMACs"]))))
    error = accuracy.check_model(path_of(name).read_bytes(), calls, seconds=0)
    assert error.share_of_limit <= 1, error


@parametrize("name", SUITE)
def test_same_bits_on_any_thread_count(name):
    one, three = (engines.open_xnn(path_of(name), threads) for threads in (1, 3))
    for seed in range(2):
        inputs = engines.random_inputs(one, seed)
        np.testing.assert_equal(engines.run(three, inputs), engines.run(one, inputs))


@parametrize("name", EIGHT_BIT)
def test_same_bytes_on_every_instruction_set(name):
    widest = engines.open_xnn(path_of(name))
    inputs = engines.random_inputs(widest)
    expected = engines.run(widest, inputs)
    for isa in ISAS[platform.machine()]:
        np.testing.assert_equal(engines.run(engines.open_xnn(path_of(name), max_isa=isa), inputs), expected, isa)


def see(name, photo, convert=np.asarray):
    """Resizes as TensorFlow does. Pillow would also blur."""
    pixels = np.asarray(Image.open(SHARED / f"inputs/{photo}.bmp").convert("RGB"), np.float32)[None]
    interpreter = engines.open_xnn(path_of(name))
    size = interpreter.get_input_details()[0]["shape"][1:3]
    resize = single("RESIZE_BILINEAR", [Tensor(pixels.shape), size], halfPixelCenters=True)
    resized = engines.run(engines.open_reference(write(resize)), [pixels])[0]
    return engines.run(interpreter, [convert(np.round(resized))])


def centred(pixels):
    return pixels / 127.5 - 1


@parametrize(
    "name, convert, answers",
    [
        ("mobilenet_v2_224_u8", np.asarray, {"grace_hopper": 653, "cat": 286, "bird": 20}),
        ("mobilenet_v2_224_i8", np.asarray, {"grace_hopper": 653, "cat": 286, "bird": 20}),
        ("mobilenet_v1_025_224_f32", centred, {"cat": 286, "bird": 20}),
        ("resnet8_cifar_f32", np.asarray, {"cat": 3, "bird": 2}),
        ("resnet8_cifar_i8", lambda pixels: pixels - 128, {"cat": 3, "bird": 2}),
    ],
)
def test_classification(name, convert, answers):
    assert {photo: see(name, photo, convert)[0].argmax() for photo in answers} == answers


@parametrize("photo, label", [("grace_hopper", 0), ("cat", 16), ("bird", 15)])
def test_detection(photo, label):
    _, classes, scores, _ = see("ssd_mobilenet_v1_u8", photo)
    assert classes[0, 0] == label and scores[0, 0] > 0.7


@parametrize("photo, label", [("grace_hopper", 15), ("cat", 8), ("bird", 3)])
def test_segmentation(photo, label):
    assert set(np.unique(see("deeplabv3_dm05_513_u8", photo)[0])) == {0, label}


@parametrize("photo, logit", [("grace_hopper", 2.378), ("cat", -0.903), ("bird", -0.845)])
def test_face_detection(photo, logit):
    assert see("face_detect_short_f16", photo, centred)[1].max() == pytest.approx(logit, abs=1e-3)


@parametrize("sound, label", [("yes", "Speech"), ("no", "Speech"), ("silence", "Silence")])
def test_sound(sound, label):
    with wave.open(str(SHARED / f"inputs/{sound}_1000ms.wav")) as file:
        samples = np.frombuffer(file.readframes(15600), np.int16) / 32768
    scores = engines.run(engines.open_xnn(path_of("yamnet_i8")), [samples])[0]
    assert (SHARED / "inputs/yamnet_labels.txt").read_text().splitlines()[scores.argmax()] == label
