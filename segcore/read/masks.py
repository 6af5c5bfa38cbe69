"""Users' masks, matched to their photos and read by one rule for them all."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segcore.errors import InputError
from segcore.read.coco import CocoFile, paint_annotations
from segcore.read.frames import Frame, frame_for
from segcore.read.lazy import Lazy
from segcore.read.listing import is_run, list_pictures
from segcore.read.mask_pixels import read_mask_pixels
from segcore.read.mask_rules import Rule, choose_rule, resized
from segcore.read.mask_survey import Survey
from segcore.read.names import match_names, split_extension, without_mask_affix
from segcore.read.photos import Photo, as_photos_or_names, names_of


class Masks(Lazy[np.ndarray | None]):
    """For each photo, a uint8 label map at its size or None, decoded on access.

    Attributes
    ----------
    reading
        How their pixels are read, in words.
    n_parts
        The greatest part number. 1 is figure and ground.
    """

    def __init__(self, paint: Callable, sources: Sequence, reading: str, n_parts: int) -> None:
        """Each source is None or (item, Frame), and `paint(item, shape)` gives its labels."""
        super().__init__(partial(_label_map, paint), sources)
        self.reading, self.n_parts = reading, n_parts

    @property
    def present(self) -> list[bool]:
        """Whether each photo has a mask."""
        return [source is not None for source in self.sources]

    @property
    def rule(self) -> str:
        """A sentence for the user."""
        return f"Masks for {sum(self.present)} of {len(self)} photos, read as {self.reading}."


def _label_map(paint: Callable, entry: tuple[Any, Frame] | None) -> np.ndarray | None:
    if entry is None:
        return None
    source, frame = entry
    return frame.turn(paint(source, frame.shape))


def load_masks(source: str | os.PathLike, photos: Any) -> Masks:
    """The masks in a folder, a run or a COCO file, in the order of `photos`.

    If `photos` is a list of NAMEs, each mask keeps its own size.
    """
    source, photos = Path(source), as_photos_or_names(photos)
    return _from_coco(source, photos) if source.is_file() else _read(_match_files(source, photos), photos)


def as_masks(masks: Any, photos: Sequence[Photo]) -> Masks:
    """Masks from what `load_masks` takes, or from one array, path, Pillow image or None for each photo."""
    if isinstance(masks, str | os.PathLike):
        return load_masks(masks, photos)
    if isinstance(masks, Mapping) or not isinstance(masks, Iterable):
        raise InputError("masks must be a folder, a COCO file, or a list with a mask or None for each photo.")
    masks = masks if isinstance(masks, Sequence) else list(masks)
    if len(masks) != len(photos):
        raise InputError(
            f"There are {len(masks)} masks for {len(photos)} photos. Put None where one is missing."
        )
    return _refit(masks, photos) if isinstance(masks, Masks) else _read(masks, photos)


def _refit(masks: Masks, photos: Sequence[Photo]) -> Masks:
    """Masks that are read already keep their rule, but may have been fitted to photos of another size."""
    frames = [
        entry and frame_for(entry[1].shown_shape, photo, f"mask {index}")
        for index, (entry, photo) in enumerate(zip(masks.sources, photos, strict=True))
    ]
    entries = [(index, frame) if frame else None for index, frame in enumerate(frames)]
    return Masks(partial(_resize, masks), entries, masks.reading, masks.n_parts)


def _resize(masks: Masks, index: int, shape: tuple[int, int]) -> np.ndarray:
    return resized(masks[index], shape)


def mask_files(folder: str | os.PathLike) -> dict[str, Path]:
    """A folder's or a run's masks by NAME, less a mark such as `_mask` unless that tells two apart."""
    names, paths = _list(Path(folder))
    taken = set(names)
    bare = [name if without_mask_affix(name) in taken else without_mask_affix(name) for name in names]
    return dict(zip(bare, paths, strict=True))


def _list(folder: Path) -> tuple[list[str], list[Path]]:
    folder = folder / "masks" if is_run(folder) else folder
    if not (files := list_pictures(folder)[0]):
        raise InputError(f"There are no masks in {folder}. Give a folder of picture files, or a COCO file.")
    return [split_extension(file)[0] for file in files], [folder.absolute() / file for file in files]


def _match_files(folder: Path, photos: Sequence[Photo | str]) -> list[Path | None]:
    names = names_of(photos)
    known, own = set(names), {p.path.resolve() for p in photos if isinstance(p, Photo) and p.path}
    files = [(name, path) for name, path in zip(*_list(folder), strict=True) if path.resolve() not in own]
    if not files:
        raise InputError(f"{folder} holds only the photos themselves. Give the folder of their masks.")
    texts = [name if name in known else without_mask_affix(name) for name, _ in files]
    matches = [[files[position][1] for position in found] for found in match_names(texts, names, folder)]
    for name, paths in zip(names, matches, strict=True):
        if len(paths) > 1:
            raise InputError(f"Both {paths[0]} and {paths[1]} could be the mask of {name!r}. Keep one.")
    return [paths[0] if paths else None for paths in matches]


def _read(sources: Sequence, photos: Sequence[Photo | str]) -> Masks:
    """Survey every mask once, and keep none of them in memory."""
    survey, entries = Survey(), list[tuple[int, Frame] | None]()
    for index, (source, photo) in enumerate(zip(sources, photos, strict=True)):
        frame = None
        if source is not None:
            name = str(source) if isinstance(source, str | os.PathLike) else f"mask {index}"
            pixels = read_mask_pixels(source, name)
            frame = frame_for(pixels.values.shape, photo, name)
            survey.add(pixels, name)
        entries.append((index, frame) if frame else None)
    rule = choose_rule(survey)
    return Masks(partial(_apply, rule, sources), entries, rule.sentence, rule.n_parts)


def _apply(rule: Rule, sources: Sequence, index: int, shape: tuple[int, int]) -> np.ndarray:
    return rule.labels(read_mask_pixels(sources[index], f"mask {index}"), shape)


def _from_coco(path: Path, photos: Sequence[Photo | str]) -> Masks:
    return Masks(paint_annotations, *CocoFile(path, photos).masks())
