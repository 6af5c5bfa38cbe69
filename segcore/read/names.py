"""Matches the names in mask folders, tables and COCO files to the photos' NAMEs."""

import re
import unicodedata
import warnings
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


def tidy(text: str) -> str:
    """One spelling for texts that look alike: macOS stores accents apart, and pasted text has odd spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def without_mask_affix(name: str) -> str:
    """The NAME a, for a_mask, a-seg or mask_a."""
    marks = list(_MASK_AFFIX.finditer(name))
    return name[: marks[-1].start()] + name[marks[-1].end() :] if marks else name


def match_names(texts: Sequence[str], names: Sequence[str], source: object) -> list[list[int]]:
    """For each NAME, the positions of the texts that spell it most closely.

    From the closest: the NAME; with an extension; in another letter case or with backslashes; with folders in
    front; the file's name without its folders; a number without its leading zeros.
    """
    index = _index(names)
    found: dict[str, dict[int, list[int]]] = defaultdict(dict)
    strays = []
    for position, text in enumerate(texts):
        rank, key = next(((rank, key) for rank, key in _spellings(text) if key in index), (0, ("", "")))
        if len(candidates := index.get(key, [])) > 1:
            raise InputError(
                f"{text!r} in {source} could be the photo {candidates[0]!r} or {candidates[1]!r}. "
                "Give its whole path within the photos' folder."
            )
        if not candidates:
            strays.append(text)
        for name in candidates:
            found[name].setdefault(rank, []).append(position)
    _report_unmatched(strays, [name for name in names if name not in found], bool(found), source)
    return [found[name][min(found[name])] if name in found else [] for name in names]


def _report_unmatched(texts: list[str], names: list[str], some_match: bool, source: object) -> None:
    """Leftovers on one side are a subset. On both sides, they may be a misspelling."""
    if not some_match:
        example = f"It has names like {texts[0]!r}" if texts else "It names none"
        raise InputError(f"Nothing in {source} matches a photo. {example}, and one photo is {names[0]!r}.")
    if texts and names:
        warnings.warn(
            f"Names in {source} that match no photo: {len(texts)}, such as {texts[0]!r}. "
            f"Photos that it lacks: {len(names)}, such as {names[0]!r}.",
            stacklevel=2,
        )


def _index(names: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """The NAMEs under each key that `_spellings` may look up."""
    index: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        folded = _fold(name)
        base = folded.rpartition("/")[2]
        for key in [("exact", name), ("folded", folded), ("base", base), ("number", _number(base))]:
            index[key].append(name)
    return index


def _spellings(text: str) -> Iterator[tuple[int, tuple[str, str]]]:
    """Keys to look up in order, each with its distance from the text. An extension adds no distance."""
    stem, extension = split_extension(text.strip())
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
    return tidy(text).casefold().replace("\\", "/").removeprefix("./")


def _number(text: str) -> str:
    """A spreadsheet turns the name 0012 into 12."""
    return text.lstrip("0") or "0" if text.isdigit() else text
