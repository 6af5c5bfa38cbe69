"""Factored Shapes and Appearances (Eslami and Williams, BMVC 2011)."""

from segcore._lazy import lazy_exports

_HOMES = {"FSA": "fsa.estimator", "choose_sizes": "fsa.selection"}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
