"""scripts/demo, and the photo classifier behind it."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from resnet_reference import LOGITS, picture

ROOT = Path(__file__).resolve().parents[2]
PHOTOS = Path(os.environ.get("XNN_SHARED") or ROOT.parent / "shared", "inputs")
CLASSIFY = ROOT / "bazel-bin/examples/classify/classify"


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def refusal(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result
    return result.stderr


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "a picture.png"
    picture().save(path)
    return path


@pytest.fixture(scope="module")
def model(photo):
    """The folder that the demo downloads to."""
    assert len(output(ROOT / "scripts/demo", photo).splitlines()) == 6
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xnn/microsoft/resnet-50")


def logits(path, model):
    return np.array(output(CLASSIFY, path, model, "--logits").split(), np.float32)


def assert_close(actual, expected, share=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def test_digits_demo():
    text = output(ROOT / "scripts/demo")
    assert "instruction set" in text
    assert text.count("accuracy 98.") == 2


def test_logits_match_the_publishers(photo, model):
    assert_close(logits(photo, model), np.load(LOGITS))


@pytest.mark.skipif(not PHOTOS.is_dir(), reason="the photos are not part of the repository")
@pytest.mark.parametrize(("name", "label"), [("cat.bmp", "cat"), ("bird.bmp", "chickadee")])
def test_names_the_animal(name, label, model):
    assert label in output(CLASSIFY, PHOTOS / name, model).splitlines()[0]


@pytest.mark.parametrize(
    ("mode", "name"), [("RGB", "a.bmp"), ("L", "a.png"), ("LA", "a.png"), ("P", "a.png"), ("RGBA", "a.png")]
)
def test_reads_each_pixel_format(mode, name, model, tmp_path):
    image = picture().convert(mode)
    if "A" in mode:
        image.paste(0, (100, 60, 180, 140))
    image.save(tmp_path / name)
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    on_white.convert("RGB").save(tmp_path / "plain.png")
    assert_close(logits(tmp_path / name, model), logits(tmp_path / "plain.png", model))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_a_jpeg_upright(orientation, model, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    picture().save(tmp_path / "turned.jpg", exif=exif, subsampling=0, progressive=orientation % 2)
    ImageOps.exif_transpose(Image.open(tmp_path / "turned.jpg")).save(tmp_path / "upright.png")
    # Two JPEG decoders may round a pixel differently.
    assert_close(logits(tmp_path / "turned.jpg", model), logits(tmp_path / "upright.png", model), share=0.01)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp"])
def test_refuses_half_a_photo(name, model, tmp_path):
    path = tmp_path / name
    picture().save(path)
    os.truncate(path, path.stat().st_size // 2)
    assert f"{path}: the file is cut short" in refusal(CLASSIFY, path, model)


def test_refuses_what_is_no_photo(model):
    assert "absent.jpg: no such file" in refusal(ROOT / "scripts/demo", "absent.jpg")
    assert "not a readable JPEG, PNG or BMP" in refusal(CLASSIFY, ROOT / "LICENSE", model)


def test_refuses_a_broken_model(photo, model, tmp_path):
    assert "config.json: No such file" in refusal(CLASSIFY, photo, tmp_path)
    (tmp_path / "config.json").symlink_to(model / "config.json")
    with open(model / "model.safetensors", "rb") as whole:
        (tmp_path / "model.safetensors").write_bytes(whole.read(1 << 20))
    assert "model.safetensors: cut short" in refusal(CLASSIFY, photo, tmp_path)


@pytest.mark.parametrize("depths", [None, [3, "4", 6, 3]])
def test_refuses_bad_depths(depths, photo, model, tmp_path):
    config = json.loads((model / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"depths": depths}))
    (tmp_path / "model.safetensors").symlink_to(model / "model.safetensors")
    assert "config.json: depths" in refusal(CLASSIFY, photo, tmp_path)
