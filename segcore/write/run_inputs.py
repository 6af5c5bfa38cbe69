"""What a run is made from, and a digest of it by which `--resume` knows that nothing has changed."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from segcore.errors import InputError
from segcore.read.masks import as_masks, mask_files
from segcore.read.photos import Photo, as_photos, load_images
from segcore.read.tables import load_boxes


@dataclass(frozen=True)
class Inputs:
    """Photos with their masks and boxes. `sources` holds the path of each of the three that came from one."""

    photos: list[Photo]
    masks: Sequence | None
    boxes: Sequence | None
    sources: dict[str, Path]
    skipped: dict[str, str]

    def paths(self) -> Iterator[Path]:
        yield from self.sources.values()
        yield from (photo.path for photo in self.photos if photo.path)

    def digests(self) -> dict[str, str]:
        """A file counts as changed with its size or time, and anything else with its content."""
        return {
            "photos": _digest(repr(photo.name) + _stamp(photo.path or photo) for photo in self.photos),
            "masks": _digest(map(_stamp, self._mask_sources())),
            "boxes": _digest(map(repr, () if self.boxes is None else self.boxes)),
        }

    def _mask_sources(self) -> Iterable:
        if source := self.sources.get("masks"):
            return chain(*sorted(mask_files(source).items())) if source.is_dir() else [source]
        return () if self.masks is None else self.masks

    def check_visible(self, output: Path) -> None:
        """Runs are passed over when photos are listed, so a run must not hold any of the folder's photos."""
        folder, output = self.sources.get("photo_folder"), output.resolve()
        if folder and output.is_relative_to(folder):
            within = output.relative_to(folder).parts
            if any(tuple(photo.name.split("/")[: len(within)]) == within for photo in self.photos):
                raise InputError(f"{output} holds the photos. Write the run to a folder of its own.")


def gather(photos: Any, masks: Any = None, boxes: Any = None) -> Inputs:
    """Read whichever of the three are paths."""
    if is_path(photos):
        photos = load_images(Path(photos).resolve(), exclude=[masks] if is_path(masks) else [])
    given = {"photo_folder": getattr(photos, "folder", None), "masks": masks, "boxes": boxes}
    sources = {role: Path(source).resolve() for role, source in given.items() if is_path(source)}
    skipped, photos = dict(getattr(photos, "skipped", {})), as_photos(photos)
    if repeated := [name for name, count in Counter(photo.name for photo in photos).items() if count > 1]:
        raise InputError(
            f"Several photos are named {repeated[0]}, and would share one mask file. Rename them."
        )
    masks = None if masks is None else as_masks(masks, photos)
    boxes = load_boxes(boxes, photos) if is_path(boxes) else boxes
    return Inputs(photos, masks, boxes, sources, skipped)


def model_digest(model: Any) -> str:
    """A digest of what a fitted model has learned."""
    return joblib.hash(model.inverse_transform(np.eye(model.n_latent_)[:2]))


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _stamp(item: Any) -> str:
    if not isinstance(item, Path):
        return joblib.hash(item)
    try:
        status = item.stat()
    except OSError:
        return "gone"  # reading it fails too, which is where it is reported
    return f"{status.st_size} {status.st_mtime_ns};"


def _digest(items: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for item in items:
        digest.update(item.encode())
    return digest.hexdigest()[:16]
