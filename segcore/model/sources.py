"""Pair photos with their masks and boxes, and set aside those that cannot be read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from segcore.errors import InputError
from segcore.model.parallel import map_ordered
from segcore.place.subject import Source
from segcore.read.masks import as_masks
from segcore.read.photos import Photo, as_photos

Result = TypeVar("Result")
OnError = Callable[[Photo, InputError], None]


def as_sources(X: Any, masks: Any = None, boxes: Any = None) -> list[Source]:
    """Nothing is decoded."""
    photos = as_photos(X)
    sources = [
        Source(photo, None, box) for photo, box in zip(photos, _one_each(boxes, len(photos)), strict=True)
    ]
    if masks is None:
        return sources
    masks = as_masks(masks, photos)
    return [
        replace(source, mask=masks[i : i + 1]) if present else source
        for i, (source, present) in enumerate(zip(sources, masks.present, strict=True))
    ]


def map_readable(
    function: Callable[[Source], Result],
    sources: Sequence[Source],
    n_jobs: int | None,
    on_error: OnError | None,
) -> Iterator[Result]:
    """`map(function, sources)`, but a photo that cannot be decoded goes to `on_error`, if there is one."""
    for source, result in zip(
        sources, map_ordered(partial(_attempt, function), sources, n_jobs), strict=True
    ):
        if not isinstance(result, InputError):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(source.photo, result)


def _attempt(function: Callable[[Source], Result], source: Source) -> Result | InputError:
    try:
        return function(source)
    except InputError:
        try:
            source.photo.read(1)
        except InputError as damage:
            return damage
        raise


def _one_each(boxes: Any, n_photos: int) -> list:
    if boxes is None:
        return [None] * n_photos
    if isinstance(boxes, str | dict) or not isinstance(boxes, Iterable):
        raise InputError(
            "boxes must be a sequence in the order of the photos. segcore.load_boxes reads a file."
        )
    boxes = list(boxes)
    if len(boxes) != n_photos:
        raise InputError(
            f"There are {len(boxes)} boxes for {n_photos} photos. Give None where one is missing."
        )
    return boxes


def probe(source: Source) -> Source:
    """The source, once its photo has decoded and its box has been checked."""
    source.photo.read(1)
    source.checked_box()
    return source
