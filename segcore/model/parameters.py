"""Checks of the estimators' parameters."""

from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from segcore.describe.describers import choose_describer
from segcore.errors import InputError
from segcore.limits import MAX_LATENT

FREE_PARAMETERS = ("n_jobs", "verbose")
"""They change no result, so they may change when a fit is resumed."""


def check_shared(params: Mapping[str, Any]) -> None:
    """Raise `InputError` if one of the parameters that both models have is impossible."""
    if params["preset"] not in ("default", "paper"):
        raise InputError(f"preset must be 'default' or 'paper', not {params['preset']!r}.")
    check_count("n_latent", params["n_latent"], 1, MAX_LATENT)
    check_count("max_iter", params["max_iter"], 1, 1_000_000)
    check_count("n_jobs", params["n_jobs"], -1024, 1024)
    if params["n_jobs"] == 0:
        raise InputError("n_jobs must not be 0. Use -1 for every core.")
    if not isinstance(params["random_state"], np.random.RandomState):
        check_count("random_state", params["random_state"], 0, 2**32 - 1)
    for name in ("align", "flip", "refine"):
        if not isinstance(params[name], bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {params[name]!r}.")
    choose_describer(str(params["features"] or "texture"))


def check_unchanged(before: Mapping[str, Any], now: Mapping[str, Any], checkpoint: Path) -> None:
    """Raise `InputError` if a checkpoint was written under other parameters."""
    if changed := [name for name in now if name not in FREE_PARAMETERS and before.get(name) != now[name]]:
        raise InputError(
            f"{checkpoint} is of a fit with another {changed[0]}. Delete it, or choose another file."
        )


def check_count(name: str, value: Any, lowest: int, highest: int) -> None:
    """Raise `InputError` unless `value` is None or a whole number in range."""
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest
    ):
        raise InputError(f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}.")
