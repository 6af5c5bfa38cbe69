"""How every numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a serial kernel that releases the GIL, cached on disk if some cache folder is writable."""
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # numba's way of saying that no folder is writable
        compiled.enable_caching()
    return compiled
