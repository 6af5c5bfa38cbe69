"""A sequence whose items are made when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, TypeVar

T = TypeVar("T")


class Lazy(Sequence[T]):
    """`make(source)` for each of `sources`, computed on every access. Slices stay lazy."""

    def __init__(self, make: Callable[[Any], T], sources: Sequence) -> None:
        self.make, self.sources = make, sources

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[T]:
        return map(self.make, self.sources)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self.make(self.sources[index])
        part = copy(self)
        part.sources = self.sources[index]
        return part
