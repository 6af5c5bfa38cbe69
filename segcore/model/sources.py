"""Pair photos with their masks and boxes, and set aside those that cannot be read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import Any, TypeVar

from segcore.errors import InputError
from segcore.model.blas import serial_blas
from segcore.model.parallel import map_on_processes, map_ordered, n_processes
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


def attempt_each(
    function: Callable[..., Result],
    sources: Sequence[Source],
    n_jobs: int | None,
    portable: bool = False,
    extras: Iterable | None = None,
) -> Iterator[Result | InputError]:
    """`function` of each source and its item of `extras`, or the error if its photo cannot be decoded.

    `portable` says that `function` is cheap to send to other processes.
    """
    attempt = partial(_attempt, function)
    tasks = zip(sources, *(() if extras is None else (extras,)), strict=True)
    portable = portable and all(source.mask is None for source in sources)  # a mask drags the others along
    if not (portable and (size := n_processes(n_jobs, [source.photo for source in sources]))):
        return map_ordered(attempt, tasks, n_jobs)
    sent, kept = tee(tasks)
    # Another process lacks any decoder that the caller has registered with Pillow.
    results = zip(kept, map_on_processes(attempt, sent, size), strict=True)
    again = serial_blas()(attempt)
    return (again(task) if isinstance(result, InputError) else result for task, result in results)


def readable(
    sources: Sequence[Source], results: Iterable[Result | InputError], on_error: OnError | None
) -> Iterator[tuple[Source, Result]]:
    """Each source with its result. Errors go to `on_error`, or are raised if there is none."""
    for source, result in zip(sources, results, strict=True):
        if not isinstance(result, InputError):
            yield source, result
        elif on_error is None:
            raise result
        else:
            on_error(source.photo, result)


def _attempt(function: Callable[..., Result], task: tuple) -> Result | InputError:
    try:
        return function(*task)
    except InputError:
        try:
            task[0].photo.read(1)
        except InputError as damage:
            return InputError(str(damage))  # without the traceback, which holds the pixels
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


def probe(source: Source) -> None:
    """Raise `InputError` unless the photo decodes and its box is sound."""
    source.photo.read(1)
    source.checked_box()
