"""Bring runs, mask folders and masks in memory into one order and size, for `compare`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from segcore.errors import InputError
from segcore.read.listing import is_run
from segcore.read.mask_pixels import read_mask_pixels
from segcore.read.masks import as_masks, load_masks, mask_files
from segcore.read.photos import Photo, as_photos, load_images
from segcore.write.run_files import Run, finished_info
from segcore.write.run_inputs import is_path


@dataclass(frozen=True)
class Sources:
    """`truth` and each of `masks` have a label map or None for each of `names`."""

    methods: list[str]
    names: list[str]
    photos: list[Photo] | None
    truth: Sequence
    masks: list[Sequence]
    notes: list[str]


class _Frame(Photo):
    """Stands for a photo that is not at hand, and gives its masks a common size."""

    def __init__(self, name: str, shape: tuple[int, int]) -> None:
        self.name, self._shape = name, shape

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    def read(self, min_area: int | None = None) -> np.ndarray:
        return np.zeros((*self._shape, 3), np.uint8)


def read_sources(methods: Mapping[str, Any] | Sequence, truth: Any, photos: Any) -> Sources:
    named = _name_methods(methods)
    runs = {name: finished_info(Path(path)) for name, path in named.items() if _is_run(path)}
    photos = _find_photos(photos, runs, [path for path in (*named.values(), truth) if is_path(path)])
    frames = photos or _frames(list(named.values()), truth)
    true_masks = as_masks(truth, frames)
    notes = [f"Truth: {true_masks.rule}"] + [
        f"{name} was fitted with masks, and its scores on those photos are not held out."
        for name, info in runs.items()
        if info["mask_rule"]
    ]
    masks: list[Sequence] = [as_masks(source, frames) for source in named.values()]
    return Sources(list(named), [frame.name for frame in frames], photos, true_masks, masks, notes)


def _is_run(source: Any) -> bool:
    return is_path(source) and is_run(Path(source))


def _name_methods(methods: Mapping[str, Any] | Sequence) -> dict[str, Any]:
    if is_path(methods) or isinstance(methods, Run):
        methods = [methods]
    given = methods.values() if isinstance(methods, Mapping) else methods
    sources = [source.folder if isinstance(source, Run) else source for source in given]
    if isinstance(methods, Mapping) and methods:
        return dict(zip(map(str, methods), sources, strict=True))
    if not sources or not all(map(is_path, sources)):
        raise InputError("Give the methods as a list of folders, or as a dict from each name to its masks.")
    names = _tell_apart([Path(source).resolve().name for source in sources], list(map(os.fspath, sources)))
    return dict(
        zip(_tell_apart(names, [f"{name} ({i + 1})" for i, name in enumerate(names)]), sources, strict=True)
    )


def _tell_apart(names: list[str], longer: list[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else long for name, long in zip(names, longer, strict=True)]


def _find_photos(photos: Any, runs: dict[str, dict], mask_folders: list) -> list[Photo] | None:
    if photos is None:
        folders = (info["photo_folder"] for info in runs.values())
        photos = next((folder for folder in folders if folder and Path(folder).is_dir()), None)
    if is_path(photos):
        return list(load_images(photos, exclude=mask_folders))
    return None if photos is None else as_photos(photos)


def _frames(methods: list, truth: Any) -> list[Photo]:
    """A frame for each true mask, as large as the first method's mask, which should be the photo's size."""
    sources = [*methods, truth]
    if folders := [source for source in sources if is_path(source) and not Path(source).is_file()]:
        names = list(mask_files(folders[-1]))
    elif any(map(is_path, sources)):
        raise InputError("To compare COCO files, give the folder of their photos too (--images).")
    else:
        names = [str(index) for index in range(len(truth))]
    own_size = [load_masks(source, names) if is_path(source) else source for source in sources]
    if any(len(masks) != len(names) for masks in own_size):
        raise InputError(f"Each method needs a mask or None for each of the {len(names)} true masks.")
    return [_Frame(name, _first_shape(own_size, index)) for index, name in enumerate(names)]


def _first_shape(sources: list[Sequence], index: int) -> tuple[int, int]:
    for masks in sources:
        if (mask := masks[index]) is not None:
            return read_mask_pixels(mask, f"mask {index}").values.shape[:2]
    return 1, 1
