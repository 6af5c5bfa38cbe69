"""DINOv2 patch tokens for whole photos, behind a disk cache. torch is imported only on a cache miss."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from segcore.cache import cache_folder
from segcore.errors import InputError
from segcore.write.atomic import atomic_path

DEFAULT_MODEL = "facebook/dinov2-with-registers-small"
N_PATCHES = 576

_PINNED = {DEFAULT_MODEL: "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"}
_MODEL_TYPES = ("dinov2", "dinov2_with_registers")
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
_GPU_BATCH = 16
_CACHE_FORMAT = 1
_loading = threading.Lock()


@dataclass(frozen=True)
class _Network:
    module: Any
    batch_size: int
    n_threads: int  # torch's setting before we touched it


def patch_features(rgbs: Sequence[np.ndarray], model: str = DEFAULT_MODEL) -> list[np.ndarray]:
    """The last layer's patch tokens for each photo. Safe to call from many threads; each uses one core.

    Parameters
    ----------
    rgbs : each (height, width, 3) uint8
    model
        A DINOv2 model's name on Hugging Face, optionally as `name@revision`, or a folder that holds one.

    Returns
    -------
    One (rows, columns, n_features) float16 array per photo. Its cells tile the whole photo: see `patch_grid`.
    """
    folder = _model_cache(model)
    entries = [folder / f"{_digest(rgb)}.npz" for rgb in rgbs]
    features = {entry: _read_entry(entry) for entry in entries}
    missing = {entry: rgb for entry, rgb in zip(entries, rgbs, strict=True) if not features[entry].size}
    for entry, tokens in _compute(missing, model):
        features[entry] = tokens
        _write_entry(entry, tokens)
    return [features[entry] for entry in entries]


def patch_grid(height: int, width: int) -> tuple[int, int]:
    """The rows and columns of about `N_PATCHES` cells, as near to square as a photo of this size allows."""
    short = max(1, round((N_PATCHES * min(height, width) / max(height, width)) ** 0.5))
    long = round(N_PATCHES / short)
    return (short, long) if height < width else (long, short)


def _model_cache(model: str) -> Path:
    """The folder of one model's entries. Replacing a local model's files gives it a new one."""
    files = sorted(Path(model).glob("*.safetensors")) + sorted(Path(model).glob("config.json"))
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    identity = repr((_CACHE_FORMAT, N_PATCHES, stamps or _source(model)))
    return cache_folder() / "dino" / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _source(model: str) -> tuple[str, str | None]:
    """The name or folder, and the revision."""
    if os.path.isdir(model):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return model, None
    name, _, revision = model.partition("@")
    return name, revision or _PINNED.get(name)


def _digest(rgb: np.ndarray) -> str:
    digest = hashlib.sha256(repr(rgb.shape).encode())
    digest.update(np.ascontiguousarray(rgb).data)
    return digest.hexdigest()[:32]


def _read_entry(entry: Path) -> np.ndarray:
    """The stored tokens, or an empty array. The archive's checksum exposes damage."""
    with suppress(Exception), entry.open("rb") as file:  # damage surfaces as errors of many types
        return np.load(file)["tokens"]
    return np.empty(0)


def _write_entry(entry: Path, tokens: np.ndarray) -> None:
    with suppress(OSError), atomic_path(entry) as temporary:  # a full or read-only cache only costs time
        np.savez(temporary, tokens=tokens)


def _compute(rgbs: dict[Path, np.ndarray], model: str) -> Iterator[tuple[Path, np.ndarray]]:
    """Run the network over batches of photos that share a grid, so that nothing is padded."""
    by_grid = defaultdict(list)
    for entry, rgb in rgbs.items():
        by_grid[patch_grid(*rgb.shape[:2])].append(entry)
    for grid, entries in by_grid.items():
        with _loading:
            network = _load(model)
        for start in range(0, len(entries), network.batch_size):
            batch = entries[start : start + network.batch_size]
            yield from zip(batch, _forward(network, [rgbs[entry] for entry in batch], grid), strict=True)


def _forward(network: _Network, rgbs: list[np.ndarray], grid: tuple[int, int]) -> np.ndarray:
    """(n_photos, rows, columns, n_features) float16."""
    import torch

    rows, columns = grid
    side = network.module.config.patch_size
    size = (columns * side, rows * side)
    resized = np.array([Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC) for rgb in rgbs])
    pixels = torch.from_numpy((resized / np.float32(255) - _IMAGENET_MEAN) / _IMAGENET_STD)
    with torch.inference_mode(), _one_thread(network):
        hidden = network.module(pixels.permute(0, 3, 1, 2).to(network.module.device)).last_hidden_state
        patches = hidden[:, -rows * columns :].half().cpu()  # the class token and the registers come first
    return patches.numpy().reshape(len(rgbs), rows, columns, -1)


@contextmanager
def _one_thread(network: _Network) -> Iterator[None]:
    import torch

    torch.get_num_threads()  # a thread's first call copies the shared setting, and would undo the next line
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(network.n_threads)


@cache
def _load(model: str) -> _Network:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise InputError(
            f"DINOv2 features need torch and transformers ({error}): pip install 'fsa-pcaseg[dino]'"
        ) from error
    config = _pretrained(transformers.AutoConfig, model)
    if config.model_type not in _MODEL_TYPES:
        raise InputError(f"{model!r} is a {config.model_type} model: name a DINOv2 one, like {DEFAULT_MODEL}")
    module = _pretrained(transformers.AutoModel, model, config=config, use_safetensors=True).float().eval()
    if torch.cuda.is_available():
        return _Network(module.cuda(), _GPU_BATCH, torch.get_num_threads())
    return _Network(module, 1, torch.get_num_threads())  # one photo already saturates a core


def _pretrained(loader: Any, model: str, **options: Any) -> Any:
    """Never runs a model's own code, since the name may come from someone else's model file."""
    name, revision = _source(model)
    try:
        return loader.from_pretrained(name, revision=revision, trust_remote_code=False, **options)
    except Exception as error:  # the hub, its HTTP client and safetensors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the DINOv2 model {model!r}. Check the name, and that huggingface.co can be reached "
            f"(only the first use needs it), or name a folder that holds the model. Cause: {cause}"
        ) from error
