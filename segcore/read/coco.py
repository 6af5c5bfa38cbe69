"""COCO JSON, in and out. pycocotools turns polygons and run lengths into pixels and back."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from segcore.errors import InputError
from segcore.limits import MAX_PARTS, MAX_PIXELS
from segcore.model.records import UNLABELLED
from segcore.place.placement import Box
from segcore.read.frames import Frame, frame_for
from segcore.read.mask_rules import resized
from segcore.read.names import match_names
from segcore.read.photos import Photo, names_of
from segcore.write.atomic import atomic_path

_OUR_INFO = {"description": "fsa-pcaseg part masks"}


@dataclass(frozen=True)
class _Image:
    """One entry of "images": its (height, width), how that fits the photo, and its annotations."""

    name: str
    shape: tuple[int, int]
    frame: Frame
    annotations: list[dict]


@dataclass(frozen=True)
class Regions:
    """An image's (label, run-length code) pairs, on a (height, width) grid."""

    shape: tuple[int, int]
    regions: list[tuple[int, dict]]


class CocoFile:
    """The annotations of some photos. All of a photo's annotations together are its one object."""

    def __init__(self, path: Path, photos: Sequence[Photo | str]) -> None:
        self.path = path
        with _understanding(path):
            content = json.loads(path.read_bytes())
            self.ours = content.get("info") == _OUR_INFO
            self.categories = {entry["id"]: entry.get("name") for entry in content.get("categories") or []}
            self.annotations = defaultdict(list)
            for annotation in content["annotations"]:
                self.annotations[str(annotation["image_id"])].append(annotation)
            entries = content["images"]
            matches = match_names([str(entry["file_name"]) for entry in entries], names_of(photos), path)
            self.images = [
                self._image([entries[position] for position in found], photo) if found else None
                for found, photo in zip(matches, photos, strict=True)
            ]

    def _image(self, entries: list[dict], photo: Photo | str) -> _Image | None:
        entry, name = entries[0], f"{entries[0]['file_name']} in {self.path}"
        if len(entries) > 1:
            raise InputError(f"{name} and {entries[1]['file_name']} are entries for one photo. Keep one.")
        shape = int(entry["height"]), int(entry["width"])
        if min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
            raise InputError(f"{name} is {shape[1]} × {shape[0]}. It must have 1 to {MAX_PIXELS:,} pixels.")
        frame = frame_for(shape, photo, name)
        return _Image(name, shape, frame, self.annotations[str(entry["id"])]) if frame else None

    def masks(self) -> tuple[list[tuple[Regions, Frame] | None], str, int]:
        """What to paint for each photo, how categories are read, and the number of parts."""
        with _understanding(self.path):
            labels, sentence = self._labels()
            entries = [self._regions(image, labels) if image else None for image in self.images]
        if not any(entries):
            raise InputError(f"{self.path} has no outlines or masks for these photos. Is it a file of boxes?")
        return entries, sentence, max(labels.values(), default=1)

    def _labels(self) -> tuple[dict[Any, int], str]:
        """Categories are parts if some image has several, and otherwise they are kinds of object."""
        groups = [{a.get("category_id", 1) for a in found} for found in self.annotations.values()]
        used = sorted(set().union(*groups))
        if len(used) > MAX_PARTS and max(map(len, groups)) > 1:
            raise InputError(
                f"{self.path} has {len(used)} categories. Keep those of up to {MAX_PARTS} parts."
            )
        if self.ours and max(used, default=1) > 1:
            return {category: category for category in used}, f"COCO part numbers from 1 to {used[-1]}"
        if max(map(len, groups), default=1) <= 1:
            return dict.fromkeys(used, 1), "COCO figure and ground"
        labels = {category: label for label, category in enumerate(used, 1)}
        names = ", ".join(f"{label} is {self.categories.get(key, key)}" for key, label in labels.items())
        return labels, f"parts by COCO category: {names}"

    def _regions(self, image: _Image, labels: dict[Any, int]) -> tuple[Regions, Frame] | None:
        codes = [(labels[a.get("category_id", 1)], _run_lengths(a, image)) for a in image.annotations]
        regions = [(label, code) for label, code in codes if code]
        return (Regions(image.shape, regions), image.frame) if regions or self.ours else None

    def boxes(self) -> list[Box | None]:
        """For each photo, the box around all its annotations."""
        return [_box(image) if image else None for image in self.images]


@contextmanager
def _understanding(place: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {place}: {error.strerror}.") from error
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f'{place} is not valid COCO JSON ({cause}). Export it as COCO, with "images" and "annotations".'
        ) from error


def _run_lengths(annotation: dict, image: _Image) -> dict | None:
    """An annotation's compressed code. pycocotools trusts its input, so sizes are checked here."""
    segmentation, (height, width) = annotation.get("segmentation"), image.shape
    if not segmentation:
        return None
    if isinstance(segmentation, list):
        outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
        polygons = [np.array(points, float).reshape(-1, 2) for points in outlines if np.size(points) >= 6]
        if not all((np.abs(polygon) <= 2 * max(image.shape)).all() for polygon in polygons):
            raise InputError(
                f"An outline of {image.name} lies far outside it. Are its width and height right?"
            )
        flat = [polygon.ravel().tolist() for polygon in polygons]
        return rle.merge(rle.frPyObjects(flat, height, width)) if flat else None
    code = {"size": [height, width], "counts": segmentation["counts"]}
    if tuple(segmentation["size"]) != image.shape or not _covers(code):
        raise InputError(f"A mask of {image.name} is not of the image's size. Export the file again.")
    return code if isinstance(code["counts"], str) else rle.frPyObjects(code, height, width)


def _covers(code: dict) -> bool:
    """Whether the runs add up to the size. Decoding leaves any remainder as whatever the memory held."""
    if not isinstance(counts := code["counts"], str):
        return min(counts) >= 0 and sum(counts) == code["size"][0] * code["size"][1]
    try:
        return rle.encode(rle.decode(code))["counts"].decode() == counts
    except ValueError:
        return False


def paint_annotations(image: Regions, shape: tuple[int, int]) -> np.ndarray:
    """uint8 labels of this shape. Smaller regions lie on top, as a window does on a body."""
    labels = np.zeros(image.shape, np.uint8)
    for label, code in sorted(image.regions, key=lambda region: -int(rle.area(region[1]))):
        labels[rle.decode(code) > 0] = label
    return resized(labels, shape)


def _box(image: _Image) -> Box | None:
    corners = []
    for annotation in image.annotations:
        with _understanding(f"A box of {image.name}"):
            code = None if annotation.get("bbox") else _run_lengths(annotation, image)
            x, y, width, height = map(float, rle.toBbox(code) if code else annotation.get("bbox") or [0] * 4)
        if not (np.isfinite([x, y, width, height]).all() and min(width, height) >= 0):
            raise InputError(f"A box of {image.name} is {annotation['bbox']}. Give [x, y, width, height].")
        if width and height:
            corners += [(x, y), (x + width, y + height)]
    return image.frame.box(np.array(corners), image.shape) if corners else None


def write_coco(path: str | os.PathLike, masks: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write (file name, label map) pairs, one at a time. Each part is an annotation of that category."""
    images: list[dict] = []
    n_annotations, n_parts = 0, 1
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(f'{{"info": {json.dumps(_OUR_INFO)}, "licenses": [], "annotations": [')
        for image_id, (name, labels) in enumerate(masks, 1):
            images.append(
                {"id": image_id, "file_name": name, "height": len(labels), "width": labels.shape[1]}
            )
            for annotation in _annotations(labels):
                n_annotations, n_parts = n_annotations + 1, max(n_parts, annotation["category_id"])
                file.write(",\n" if n_annotations > 1 else "\n")
                file.write(json.dumps({"id": n_annotations, "image_id": image_id} | annotation))
        parts = [{"id": n, "name": f"part {n}", "supercategory": "object"} for n in range(1, n_parts + 1)]
        file.write(f'\n], "images": {json.dumps(images)}, "categories": {json.dumps(parts)}}}\n')


def _annotations(labels: np.ndarray) -> Iterator[dict]:
    columns = np.asfortranarray(labels)
    for part in range(1, int(columns.max(initial=0, where=columns != UNLABELLED)) + 1):
        code = rle.encode((columns == part).view(np.uint8))
        if area := int(rle.area(code)):
            yield {
                "category_id": part,
                "segmentation": {"size": list(labels.shape), "counts": code["counts"].decode()},
                "area": area,
                "bbox": rle.toBbox(code).tolist(),
                "iscrowd": 0,
            }
