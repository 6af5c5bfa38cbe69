"""Nested dataclasses as JSON plus named arrays, and back.

The way back is led by the type hints of the class that the caller asks for. Nothing in a file names a class.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

_SCALARS: dict[Any, tuple[type, ...]] = {
    bool: (bool,),
    int: (int,),
    float: (int, float),
    str: (str,),
    types.NoneType: (types.NoneType,),
}


class Mismatch(ValueError):
    """A value cannot be stored, or a stored one is not what its field's type says."""


def flatten(value: Any, key: str, arrays: dict[str, np.ndarray] | None) -> Any:
    """`value` as JSON data. Each array in it is replaced by `{"array": key}` and added to `arrays`."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in _fields(value)}
    if isinstance(value, np.ndarray) and arrays is not None:
        arrays[key] = _checked(value, key)
        return {"array": key}
    if isinstance(value, dict):
        return {name: flatten(item, f"{key}.{name}", arrays) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [flatten(item, f"{key}.{index}", arrays) for index, item in enumerate(value)]
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) not in _SCALARS:
        raise Mismatch(f"{key} is a {type(value).__name__}. Set it to a number, a string or None")
    return _scalar(type(value), value, key)


def rebuild(hint: Any, data: Any, key: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value of type `hint` that `flatten` turned into `data`."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return _first_that_fits(arguments, data, key, arrays)
    if origin is np.ndarray and data == {"array": key} and key in arrays:
        return _checked(arrays[key], key)
    if dataclasses.is_dataclass(origin) and isinstance(data, dict):
        return _record(origin, data, key, arrays)
    if origin is dict and isinstance(data, dict):
        return {name: rebuild(arguments[1], item, f"{key}.{name}", arrays) for name, item in data.items()}
    if origin in (tuple, list) and isinstance(data, list):
        hints = arguments[:1] * len(data) if origin is list or ... in arguments else arguments
        if len(hints) == len(data):
            return origin(rebuild(hints[i], item, f"{key}.{i}", arrays) for i, item in enumerate(data))
    if origin is typing.Literal and data in arguments:
        return data
    return _scalar(origin, data, key)


def _fields(record: Any) -> list[dataclasses.Field]:
    return [field for field in dataclasses.fields(record) if field.init]


def _record(kind: Any, data: dict, key: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """A field that the file lacks takes its default, so a record can gain fields within one format."""
    hints, values = typing.get_type_hints(kind), {}
    for field in _fields(kind):
        if field.name in data:
            values[field.name] = rebuild(hints[field.name], data[field.name], f"{key}.{field.name}", arrays)
        elif field.default is field.default_factory is dataclasses.MISSING:
            raise Mismatch(f"{key}.{field.name} is missing")
    if unknown := data.keys() - values.keys():
        raise Mismatch(f"{key}.{min(unknown)} is unknown to this version")
    return kind(**values)


def _first_that_fits(hints: tuple, data: Any, key: str, arrays: Mapping[str, np.ndarray]) -> Any:
    mismatches = []
    for hint in hints:
        try:
            return rebuild(hint, data, key, arrays)
        except Mismatch as mismatch:
            mismatches.append(mismatch)
    raise mismatches[0]


def _scalar(kind: Any, value: Any, key: str) -> Any:
    if type(value) not in _SCALARS.get(kind, ()):
        raise Mismatch(f"{key} is missing or of the wrong type")
    if isinstance(value, float) and not math.isfinite(value):
        raise Mismatch(f"{key} is not finite")
    return value


def _checked(array: np.ndarray, key: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise Mismatch(f"{key} is not an array of numbers")
    if not np.isfinite(array).all():
        raise Mismatch(f"{key} has values that are not finite")
    return array
