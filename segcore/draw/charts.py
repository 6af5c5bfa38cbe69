"""The geometry of the report's small charts, as SVG paths in a box of 100 × 100."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_N_BINS = 24
_MAX_POINTS = 500


@dataclass(frozen=True)
class Chart:
    """`kind` is "line" or "bars". The ranges are the values at the box's edges, lowest first."""

    title: str
    caption: str
    kind: str
    path: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]


def line_chart(title: str, caption: str, values: Sequence[float | None]) -> Chart | None:
    """Values against their position from 1, or None if fewer than two are finite."""
    y = np.array(values, float)
    x = np.flatnonzero(np.isfinite(y))
    if len(x) < 2:
        return None
    x = x[np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).astype(int)]
    y = y[x]
    across, down = 100 * (x - x[0]) / np.ptp(x), 100 * (y.max() - y) / (np.ptp(y) or 1)
    path = "M" + "L".join(f"{a:.2f} {d:.2f}" for a, d in zip(across, down, strict=True))
    return Chart(title, caption, "line", path, (x[0] + 1, x[-1] + 1), (y.min(), y.max()))


def histogram(
    title: str, caption: str, values: Sequence[float], limits: tuple[float, float] | None = None
) -> Chart | None:
    """Counts of photos by value, or None if there is no value."""
    if not len(values):
        return None
    low, high = limits or (min(values), max(values))
    if np.isclose(low, high, atol=0):
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    counts, edges = np.histogram(values, _N_BINS, (low, high))
    width = 100 / _N_BINS
    heights = np.maximum(100 * counts / counts.max(), 1.5)  # a lone photo stays visible
    bars = [((index + 0.08) * width, heights[index]) for index in np.flatnonzero(counts)]
    path = "".join(f"M{left:.2f} 100v{-height:.2f}h{0.84 * width:.2f}V100z" for left, height in bars)
    caption = f"{caption} The median over photos is {np.median(values):.3g}."
    return Chart(title, caption, "bars", path, (edges[0], edges[-1]), (0, counts.max()))
