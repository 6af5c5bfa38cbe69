"""Pair the photos that a method is given with their masks and boxes, and set aside those that cannot be read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from segcore.errors import InputError
from segcore.model.parallel import map_ordered
from segcore.place.subject import Source
from segcore.read.photos import Photo, as_photos

Result = TypeVar("Result")
OnError = Callable[[Photo, InputError], None]


def as_sources(X: Any, masks: Any = None, boxes: Any = None) -> list[Source]:
    """Nothing is decoded but the masks, which are looked at once to see which are missing."""
    photos = as_photos(X)
    masks, boxes = _one_each(masks, "masks", len(photos)), _one_each(boxes, "boxes", len(photos))
    return [
        Source(photo, None if masks[i] is None else masks[i : i + 1], boxes[i]) for i, photo in enumerate(photos)
    ]


def map_readable(
    function: Callable[[Source], Result], sources: Sequence[Source], n_jobs: int | None, on_error: OnError | None
) -> Iterator[Result]:
    """`map(function, sources)`, but a photo that cannot be decoded goes to `on_error`, if there is one."""
    for source, result in zip(sources, map_ordered(partial(_attempt, function), sources, n_jobs), strict=True):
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


def _one_each(items: Any, name: str, n_photos: int) -> Sequence:
    if items is None:
        return [None] * n_photos
    if isinstance(items, str | dict) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a sequence in the order of the photos. See segcore.load_{name}.")
    items = items if isinstance(items, Sequence) else list(items)
    if len(items) != n_photos:
        raise InputError(f"There are {len(items)} {name} for {n_photos} photos. Give None where one is missing.")
    return items
