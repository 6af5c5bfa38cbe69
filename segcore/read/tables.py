"""Boxes and labels, matched to their photos."""

import math
import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from segcore.errors import InputError
from segcore.place.placement import Box
from segcore.read.coco import CocoFile
from segcore.read.names import match_names, tidy
from segcore.read.photos import as_photos_or_names, names_of
from segcore.read.sheet import Row, guard, read_rows, unguard

__all__ = ["guard", "load_boxes", "load_labels", "unguard"]

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}

T = TypeVar("T")


def load_boxes(path: str | os.PathLike, photos: Any) -> list[Box | None]:
    """(xmin, ymin, xmax, ymax) or None for each photo, from a CSV or a COCO file (.json)."""
    path, photos = Path(path), as_photos_or_names(photos)
    if path.suffix.lower() == ".json":
        boxes = CocoFile(path, photos).boxes()
    else:
        boxes = _per_photo(read_rows(path, _CORNERS), names_of(photos), _box, path)
    if not any(boxes):
        raise InputError(f"{path} has no box for any of these photos. Fill in their rows, or leave it out.")
    if all(max(box) <= 1 for box in boxes if box):
        raise InputError(f"The boxes in {path} all lie between 0 and 1. Give them in pixels.")
    return boxes


def load_labels(path: str | os.PathLike, photos: Any) -> tuple[list[str | None], list[str] | None]:
    """The label or None for each photo or NAME, and its group if the file has groups.

    A photo whose group is blank is a group of its own.
    """
    path, names = Path(path), names_of(as_photos_or_names(photos))
    entries = _per_photo(read_rows(path, ("label",), ("group",)), names, _label, path)
    labels, groups = zip(*(entry or (None, "") for entry in entries), strict=True)
    if not any(labels):
        raise InputError(f"{path} has no label for any of these photos. Fill in its label column.")
    _warn_of_spellings(labels, path)
    own = [group or f"photo {name}" for group, name in zip(groups, names, strict=True)]
    return list(labels), own if any(groups) else None


def _per_photo(rows: list[Row], names: list[str], parse: Callable[[Row], T | None], path: Path) -> list:
    """The one value that each photo's rows agree on."""
    values = []
    for name, found in zip(
        names, match_names([row.cells["image"] for row in rows], names, path), strict=True
    ):
        places = {value: rows[i].place for i in found if (value := parse(rows[i])) is not None}
        if len(places) > 1:
            first, second, *_ = places.values()
            raise InputError(f"{first} and {second} disagree about {name!r}. Keep one row for each photo.")
        values.append(next(iter(places), None))
    return values


def _label(row: Row) -> tuple[str, str] | None:
    label, group = tidy(row.cells["label"]), tidy(row.cells.get("group", ""))
    return (label, group) if label else None


def _warn_of_spellings(labels: Sequence[str | None], path: Path) -> None:
    seen: dict[str, str] = {}
    for label in dict.fromkeys(filter(None, labels)):
        if (other := seen.setdefault(label.casefold(), label)) != label:
            warnings.warn(f"{other!r} and {label!r} in {path} count as two labels.", stacklevel=3)


def _box(row: Row) -> Box | None:
    if all(row.cells[corner].casefold() in _MISSING for corner in _CORNERS):
        return None
    xmin, ymin, xmax, ymax = (_number(row, corner) for corner in _CORNERS)
    if xmax <= xmin or ymax <= ymin:
        raise InputError(f"{row.place}: xmax and ymax must exceed xmin and ymin. Give corners, not a size.")
    return xmin, ymin, xmax, ymax


def _number(row: Row, column: str) -> float:
    """A decimal comma is read as one. A mark before exactly three digits could also group thousands."""
    cell = row.cells[column]
    if re.fullmatch(r"[1-9]\d{0,1}[.,]\d{3}", cell) and ("," in cell or row.delimiter == ";"):
        whole, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".")
        raise InputError(
            f"{row.place}: {column} is {cell!r}, which is ambiguous. Write {whole} or {decimal}0."
        )
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{row.place}: {column} is {cell!r}. Give a plain number of pixels.")
    return value
