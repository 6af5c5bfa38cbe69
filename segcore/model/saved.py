"""The record in a model file or a checkpoint."""

from dataclasses import make_dataclass
from functools import cache
from typing import Any

import numpy as np

from segcore.place.finder import Finder
from segcore.place.framer import Framer


@cache
def saved_type(model_type: Any, state_type: Any) -> type:
    """What a model file holds. A checkpoint is the same, with a `state` until there is a `model`."""
    optional = {
        "finder": Finder,
        "framer": Framer,
        "state": state_type,
        "model": model_type,
        "history": np.ndarray,
    }
    fields = [(name, kind | None, None) for name, kind in optional.items()]
    return make_dataclass(
        "Saved", [("seed", int), *fields, ("converged", bool, False), ("n_batches", int, 0)], frozen=True
    )
