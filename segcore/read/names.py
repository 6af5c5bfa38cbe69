"""Matches the names in mask folders, tables and COCO files to the photos' NAMEs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from segcore.errors import InputError
from segcore.read.decode import picture_extensions

_MARK = "masks?|seg|segmentation|gt|labels?|matte|alpha|annotation"
_MASK_AFFIX = re.compile(
    rf"(?<=[^/])[-_. ](?:{_MARK})$|(?:^|(?<=/))(?:{_MARK})[-_ ](?=[^/]+$)", re.IGNORECASE
)


def split_extension(file: str) -> tuple[str, str]:
    """("a/b.c", ".jpg") for "a/b.c.jpg". The extension is empty if there is none."""
    stem, dot, extension = file.rpartition(".")
    return (stem, dot + extension) if stem and "/" not in extension else (file, "")


def without_mask_affix(name: str) -> str:
    """ "a" for "a_mask", "a-seg" or "mask_a"."""
    marks = list(_MASK_AFFIX.finditer(name))
    return name[: marks[-1].start()] + name[marks[-1].end() :] if marks else name


def match_names(texts: Sequence[str], names: Sequence[str], source: object) -> list[list[int]]:
    """For each NAME, the positions of the texts that spell it most closely.

    From the closest: the NAME; with an extension; in another letter case or with backslashes; with folders in
    front; the file's name without its folders; a number without its leading zeros.
    """
    index: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        folded = _fold(name)
        base = folded.rpartition("/")[2]
        for key in [("exact", name), ("folded", folded), ("base", base), ("number", _number(base))]:
            index[key].append(name)
    found: dict[str, dict[int, list[int]]] = defaultdict(dict)
    for position, text in enumerate(texts):
        rank, key = next(((rank, key) for rank, key in _spellings(text) if key in index), (0, ("", "")))
        if len(candidates := index.get(key, [])) > 1:
            raise InputError(
                f"{text!r} in {source} could be the photo {candidates[0]!r} or {candidates[1]!r}. "
                "Give its whole path within the photos' folder."
            )
        for name in candidates:
            found[name].setdefault(rank, []).append(position)
    if not found:
        example = f"It has names like {texts[0]!r}" if texts else "It is empty"
        raise InputError(
            f"Nothing in {source} matches a photo. {example}, and the photos are like {names[0]!r}."
        )
    return [found[name][min(found[name])] if name in found else [] for name in names]


def _spellings(text: str) -> Iterator[tuple[int, tuple[str, str]]]:
    """Keys to look up in order, each with its distance from the text. An extension adds no distance."""
    stem, extension = split_extension(text)
    forms = [text, stem] if extension.lower() in picture_extensions() else [text]
    yield from ((0, ("exact", form)) for form in forms)
    paths = [_fold(form).split("/") for form in forms]
    depth = len(paths[0])
    for start in range(depth):
        yield from ((1 + start, ("folded", "/".join(path[start:]))) for path in paths)
    if depth == 1:
        yield from ((1000, ("base", path[0])) for path in paths)
        yield 1001, ("number", _number(paths[-1][0]))


def _fold(text: str) -> str:
    """macOS and Windows ignore case, and store an accented letter in different ways."""
    return unicodedata.normalize("NFC", text).strip().casefold().replace("\\", "/").removeprefix("./")


def _number(text: str) -> str:
    """A spreadsheet turns the name 0012 into 12."""
    return text.lstrip("0") or "0" if text.isdigit() else text
