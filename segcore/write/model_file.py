"""Model files and checkpoints: an .npz of plain arrays and one JSON header. Loading never runs code."""

import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from segcore.errors import InputError
from segcore.limits import MAX_MODEL_BYTES
from segcore.write.atomic import atomic_path
from segcore.write.record_tree import Mismatch, flatten, rebuild

FORMAT = 1

_MAX_HEADER_BYTES = 2**26
_MAX_EXPANSION = 100
_DAMAGE = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)

Record = TypeVar("Record")


def write_model(path: str | os.PathLike, kind: str, params: dict[str, Any], record: Any) -> None:
    """Write the model's name, its parameters, and a nested dataclass of what it learned.

    The record's fields are finite arrays and numbers, strings, None, further dataclasses, and tuples, lists
    or string-keyed dicts of those.
    """
    arrays: dict[str, Any] = {}
    try:
        header = {"params": flatten(params, "params", None), "record": flatten(record, "record", arrays)}
    except Mismatch as mismatch:
        raise InputError(f"Cannot save {path}: {mismatch}.") from mismatch
    text = json.dumps({"format": FORMAT, "kind": kind} | header)
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_model(path: str | os.PathLike, kind: str, record_type: type[Record]) -> tuple[dict, Record]:
    """The parameters and the record that `write_model` stored under this `kind`. Lists become tuples."""
    with _open(path) as (archive, header):
        if header["kind"] != kind:
            raise InputError(
                f"{path} is a model of {header['kind']}, not of {kind}. Open it with {header['kind']}."
            )
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        arrays = {name: _array(archive, name) for name in names}
        params = {key: tuple(v) if isinstance(v, list) else v for key, v in dict(header["params"]).items()}
        return params, rebuild(record_type, header["record"], "record", arrays)


def model_kind(path: str | os.PathLike) -> str:
    """The name of the model that wrote a file."""
    with _open(path) as (_, header):
        return str(header["kind"])


@contextmanager
def _open(path: str | os.PathLike) -> Iterator[tuple[zipfile.ZipFile, dict]]:
    """The archive and its header. Whatever fails within the block is reported as damage."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_sizes(archive, Path(path).stat().st_size)
            header = json.loads(_array(archive, "header").tobytes())
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} has the newer format {header['format']}, and this version reads up to {FORMAT}. "
                    "Upgrade fsa-pcaseg."
                )
            yield archive, header
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open the model file {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged or not a model file ({error}). Restore it from a copy, or fit again."
        ) from error


def _check_sizes(archive: zipfile.ZipFile, packed: int) -> None:
    """Files are written uncompressed, so one that unpacks to far more than its size is not sound."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > min(MAX_MODEL_BYTES, _MAX_EXPANSION * packed + 2**24):
        raise ValueError(f"its {packed:,} bytes would unpack to {unpacked:,}")
    if archive.getinfo("header.npy").file_size > _MAX_HEADER_BYTES:
        raise ValueError("its header is too long")


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """One member. numpy sets aside the memory that the member claims, so the claim is checked first."""
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{name} is not as long as its shape says")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
