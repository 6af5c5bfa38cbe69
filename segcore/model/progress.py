"""Progress bars, on standard error."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def tracked(items: Iterable[Item], title: str, total: int | None, verbose: int) -> Iterable[Item]:
    """`items`, under a progress bar if `verbose`."""
    if not verbose:
        return items
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, title, total, console=console, transient=True, disable=not console.is_interactive)
