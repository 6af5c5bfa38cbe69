import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from segcore.cache import cache_folder
from segcore.describe import dino
from segcore.errors import InputError


@pytest.fixture(autouse=True)
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGCORE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def batches(monkeypatch):
    """Replaces the network by each photo's mean, and lists the grid and size of each batch."""
    seen = []

    def forward(network, rgbs, grid):
        seen.append((grid, len(rgbs)))
        return np.stack([np.full((*grid, 4), rgb.mean(), np.float16) for rgb in rgbs])

    monkeypatch.setattr(dino, "_load", lambda model: dino._Network(None, 2, 1))
    monkeypatch.setattr(dino, "_forward", forward)
    return seen


def flat(level, height=30, width=30):
    return np.full((height, width, 3), level, np.uint8)


def noise(seed, height=60, width=90):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import sys, numpy; from segcore.describe import dino\n{code}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("shape", [(1, 1), (300, 400), (400, 300), (197, 600), (100, 2000)])
def test_the_grid_keeps_the_aspect_ratio(shape):
    rows, columns = dino.patch_grid(*shape)
    assert rows * columns == pytest.approx(dino.N_PATCHES, rel=0.03)
    assert rows / columns == pytest.approx(shape[0] / shape[1], rel=0.15)


def test_a_sliver_costs_no_more_than_any_photo():
    assert dino.patch_grid(1, 100_000) == (1, dino.N_PATCHES)


def test_photos_are_batched_by_grid_and_returned_in_order(batches):
    features = dino.patch_features([flat(1), flat(2, 10, 40), flat(3), flat(1), flat(4)])
    assert [tokens[0, 0, 0] for tokens in features] == [1, 2, 3, 1, 4]
    assert batches == [((24, 24), 2), ((24, 24), 1), ((12, 48), 1)]


def test_the_cache_tells_pixels_shapes_and_models_apart(batches):
    for _ in range(2):
        for rgb in flat(1), flat(2), flat(1, 10, 90):
            dino.patch_features([rgb])
        dino.patch_features([flat(1)], "facebook/dinov2-base")
        dino.patch_features([flat(1)], "facebook/dinov2-base@other")
    assert len(batches) == 5


def test_new_weights_in_a_folder_miss_the_cache(batches, tmp_path):
    for weights in b"old", b"newer":
        (tmp_path / "model.safetensors").write_bytes(weights)
        dino.patch_features([flat(1)], str(tmp_path))
    assert len(batches) == 2


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-40], lambda b: b[:900] + b"x" + b[901:]])
def test_a_damaged_entry_is_recomputed_and_mended(batches, damage):
    dino.patch_features([flat(7)])
    (entry,) = cache_folder().rglob("*.npz")
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        assert (dino.patch_features([flat(7)])[0] == 7).all()
    assert len(batches) == 2


def test_an_unwritable_cache_is_harmless(batches):
    cache_folder().write_text("a file in the folder's place")
    assert (dino.patch_features([flat(7)])[0] == 7).all()


def test_a_cache_hit_never_imports_torch(batches):
    dino.patch_features([flat(7)])
    code = "print(dino.patch_features([numpy.full((30, 30, 3), 7, 'u1')])[0].max(), 'torch' in sys.modules)"
    assert run_python(code).stdout.split() == ["7.0", "False"]


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install 'fsa-pcaseg\[dino\]'"):
        dino.patch_features([flat(1)], "never/loaded")


@pytest.fixture
def tiny_model(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(tmp_path / "tiny")
    return str(tmp_path / "tiny")


@pytest.mark.slow
def test_batches_and_threads_change_nothing(tiny_model, monkeypatch):
    import torch

    monkeypatch.setattr(dino, "_write_entry", lambda entry, tokens: None)
    rgbs, n_threads, n_loads = (
        [noise(seed) for seed in range(4)],
        torch.get_num_threads(),
        dino._load.cache_info().misses,
    )
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda rgb: dino.patch_features([rgb], tiny_model)[0], rgbs))
    assert dino._load.cache_info().misses == n_loads + 1
    network = replace(dino._load(tiny_model), batch_size=3)
    monkeypatch.setattr(dino, "_load", lambda model: network)
    np.testing.assert_allclose(dino.patch_features(rgbs, tiny_model), alone, atol=5e-3)
    assert torch.get_num_threads() == n_threads


@pytest.mark.slow
def test_a_folder_with_another_model_or_none_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot load"):
        dino.patch_features([flat(1)], str(tmp_path))
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="is a bert model"):
        dino.patch_features([flat(1)], str(tmp_path))


@pytest.mark.slow
def test_no_network_and_wrong_names_get_a_clear_message(tmp_path):
    code = """
for name in dino.DEFAULT_MODEL, "facebook/dinov2-smal", "./no/such/folder":
    try:
        dino.patch_features([numpy.zeros((9, 9, 3), "u1")], name)
    except dino.InputError as error:
        print(error)
"""
    messages = run_python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)).stdout.splitlines()
    assert len(messages) == 3
    assert all("Check the name, and that huggingface.co can be reached" in message for message in messages)


@pytest.mark.slow
def test_the_real_model_puts_each_token_where_its_patch_is():
    rgb = flat(200, 240, 540)
    rgb[:120, :180] = noise(0, 120, 180)
    (tokens,) = dino.patch_features([rgb])
    assert (tokens.shape, tokens.dtype) == ((16, 36, 384), np.float16)
    textured = np.zeros((16, 36), bool)
    textured[:8, :12] = True
    centres = [tokens[region].mean(axis=0, dtype=float) for region in (textured, ~textured)]
    distances = [np.linalg.norm(tokens - centre, axis=-1) for centre in centres]
    assert ((distances[0] < distances[1]) == textured).mean() > 0.95
