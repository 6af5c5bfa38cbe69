"""What the commands need to know about the model that they serve."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Program:
    """One of the two command-line programs.

    Attributes
    ----------
    name
        Of the program, and of its package.
    estimator
        The name of the estimator in that package.
    summary
        The first line of `--help`.
    without
        Options that do not apply to this model.
    """

    name: str
    estimator: str
    summary: str
    without: tuple[str, ...] = ()

    def model_class(self) -> Any:
        return getattr(import_module(self.name), self.estimator)
