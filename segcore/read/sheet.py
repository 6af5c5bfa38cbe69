"""CSV as spreadsheets save it, and text that stays text when a spreadsheet opens it."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from segcore.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_IMAGE_HEADINGS = ("image", "filename", "file", "imagename", "imagepath", "path", "photo", "name")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 30


def guard(text: str) -> str:
    """A cell that no spreadsheet will run as a formula."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def unguard(cell: str) -> str:
    """The text that `guard` was given."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


@dataclass(frozen=True)
class Row:
    """The cells of the wanted columns, by heading. `place` gives the file and the line, for messages."""

    cells: dict[str, str]
    place: str
    delimiter: str


def read_rows(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> list[Row]:
    """The rows that name an image. Headings may be in any case and order, and below a title."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        start, delimiter, headings = _header(lines, required, path)
        columns = _columns(headings, ("image", *required, *optional), path)
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
        numbered = [(f"{path}, line {start + 1 + reader.line_num}", cells) for cells in reader]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f'{path} is not a CSV file in UTF-8 ({error}). Save it as "CSV UTF-8".') from error
    rows = []
    for place, cells in numbered:
        if any(cell.strip() for cell in cells[len(headings) :]):
            raise InputError(
                f"{place} has more cells than headings. Quote any cell that holds {delimiter!r}."
            )
        cells += [""] * len(headings)
        rows.append(Row({key: unguard(cells[i].strip()) for key, i in columns.items()}, place, delimiter))
    return [row for row in rows if row.cells["image"]]


def _header(lines: list[str], required: tuple[str, ...], path: Path) -> tuple[int, str, list[str]]:
    """The first line with the required headings: its position, its delimiter, and its plain headings."""
    for position, line in enumerate(lines[:_MAX_TITLE_LINES]):
        if all(heading in _plain(line) for heading in required) and set(_DELIMITERS) & set(line):
            delimiter = csv.Sniffer().sniff(line, _DELIMITERS).delimiter
            headings = [_plain(cell) for cell in next(csv.reader([line], delimiter=delimiter))]
            image = next((heading for heading in _IMAGE_HEADINGS if heading in headings), None)
            if image and set(required) <= set(headings):
                return position, delimiter, ["image" if h == image else h for h in headings]
    found = f"starts with {lines[0].strip()[:80]!r}" if lines else "is empty"
    raise InputError(f"{path} needs the headings {','.join(('image', *required))}, but {found}.")


def _columns(headings: list[str], wanted: tuple[str, ...], path: Path) -> dict[str, int]:
    for heading in wanted:
        if headings.count(heading) > 1:
            raise InputError(f"{path} has two columns called {heading}. Keep one.")
    return {heading: headings.index(heading) for heading in wanted if heading in headings}


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
