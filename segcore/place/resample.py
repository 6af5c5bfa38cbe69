"""Separable, anti-aliased resampling along an axis-aligned lattice."""

import numpy as np

from segcore.model.jit import kernel


def resample(
    image: np.ndarray,
    shape: tuple[int, int],
    centre: tuple[float, float],
    step: tuple[float, float],
    extend: bool,
) -> np.ndarray:
    """Sample `image` (h, w, ...) on a lattice of `shape`, with a triangle filter as wide as its step.

    `centre` and `step` are (y, x) in the image's pixels, whose edges lie at whole numbers. A negative step
    mirrors. Beyond the image lie its edge pixels if `extend`, and zeros otherwise. Returns float32.
    """
    planes = np.ascontiguousarray(image, np.float32).reshape(*image.shape[:2], -1)
    out = _resample(
        planes, *shape, float(centre[0]), float(centre[1]), float(step[0]), float(step[1]), extend
    )
    return out.reshape(shape + image.shape[2:])


def resample_argmax(
    image: np.ndarray, shape: tuple[int, int], centre: tuple[float, float], step: tuple[float, float]
) -> np.ndarray:
    """The highest channel of `resample(image, ..., extend=True)`, as uint8, without making the channels."""
    rows, columns = (
        _taps(image.shape[k], shape[k], float(centre[k]), float(step[k]), max(1.0, abs(float(step[k]))), True)
        for k in (0, 1)
    )
    return _argmax(np.ascontiguousarray(np.moveaxis(image, 2, 0), np.float32), *rows, *columns)


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The whole of `image` (h, w, ...) at another size, as float32."""
    height, width = image.shape[:2]
    return resample(image, shape, (height / 2, width / 2), (height / shape[0], width / shape[1]), True)


def blur(image: np.ndarray, radius: float) -> np.ndarray:
    """`image` (h, w, ...) under a triangle filter that falls to zero `radius` pixels away, as float32."""
    height, width = image.shape[:2]
    planes = np.ascontiguousarray(image, np.float32).reshape(height, width, -1)
    rows, columns = (_taps(n, n, n / 2, 1.0, float(radius), True) for n in (height, width))
    return _filter(planes, *rows, *columns).reshape(image.shape)


def shape_with_area(aspect: float, area: float, multiple: int = 1) -> tuple[int, int]:
    """The (height, width) of about `area` pixels whose width is `aspect` times its height, within reason."""
    aspect = min(max(aspect, 1 / 8), 8)
    height, width = (area / aspect) ** 0.5, (area * aspect) ** 0.5
    return max(1, round(height / multiple)) * multiple, max(1, round(width / multiple)) * multiple


@kernel
def _taps(
    n_in: int, n_out: int, centre: float, step: float, radius: float, extend: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each output sample, the input indices and their weights: both (n_out, n_taps)."""
    n_taps = int(np.ceil(2 * radius))
    index = np.empty((n_out, n_taps), np.uint32)
    weight = np.empty((n_out, n_taps), np.float32)
    for i in range(n_out):
        position = centre + step * (i + 0.5 - n_out / 2) - 0.5
        first = int(np.floor(position - radius)) + 1
        total = 0.0
        for k in range(n_taps):
            total += max(0.0, radius - abs(first + k - position))
        for k in range(n_taps):
            j = first + k
            counts = extend or 0 <= j < n_in
            index[i, k] = min(max(j, 0), n_in - 1)
            weight[i, k] = max(0.0, radius - abs(j - position)) / total if counts else 0.0
    return index, weight


@kernel(fastmath={"contract"})
def _filter(
    image: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    height, width, depth = image.shape
    flat = image.reshape(height, width * depth)
    out = np.zeros((len(rows), len(columns), depth), np.float32)
    line = np.empty(width * depth, np.float32)
    pixels = line.reshape(width, depth)
    for y in range(len(rows)):
        for i in range(len(line)):
            line[i] = 0
        for k in range(rows.shape[1]):
            row, weight = rows[y, k], row_weights[y, k]
            if weight != 0:
                for i in range(len(line)):
                    line[i] += weight * flat[row, i]
        if depth < 8:  # too few channels to vectorise over
            for c in range(depth):
                for x in range(len(columns)):
                    total = np.float32(0)
                    for k in range(columns.shape[1]):
                        total += column_weights[x, k] * pixels[columns[x, k], c]
                    out[y, x, c] = total
        else:
            for x in range(len(columns)):
                for k in range(columns.shape[1]):
                    column, weight = columns[x, k], column_weights[x, k]
                    for c in range(depth):
                        out[y, x, c] += weight * pixels[column, c]
    return out


@kernel(fastmath={"contract"})
def _argmax(
    planes: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    """Where neighbouring columns agree on the highest plane, so does every blend of them."""
    depth, _, width = planes.shape
    out = np.empty((len(rows), len(columns)), np.uint8)
    line, top, best = (
        np.empty((depth, width), np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.uint8),
    )
    for y in range(len(rows)):
        for c in range(depth):
            values = line[c]
            for i in range(width):
                values[i] = 0
            for k in range(rows.shape[1]):
                row, weight = planes[c, rows[y, k]], row_weights[y, k]
                for i in range(width):
                    values[i] += weight * row[i]
            for i in range(width):
                higher = (c == 0) | (values[i] > top[i])
                top[i], best[i] = values[i] if higher else top[i], np.uint8(c) if higher else best[i]
        x = 0
        while x < len(columns):
            stop = _agreeing_until(best, columns, x)
            if stop > x:
                run, winner = out[y, x:stop], best[columns[x, 0]]
                for i in range(len(run)):
                    run[i] = winner
            else:
                highest = np.float32(-np.inf)
                for c in range(depth):
                    total = np.float32(0)
                    for k in range(columns.shape[1]):
                        total += column_weights[x, k] * line[c, columns[x, k]]
                    if total > highest:
                        highest, out[y, x] = total, c
            x = max(stop, x + 1)
    return out


@kernel(inline="always")
def _agreeing_until(best: np.ndarray, columns: np.ndarray, start: int) -> int:
    """The first sample from `start` on that has a tap where `best` differs from that at `start`'s first."""
    low = high = np.int64(columns[start, 0])
    if best[low] != best[columns[start, -1]]:
        return start
    while low > 0 and best[low - 1] == best[high]:
        low -= 1
    while high + 1 < len(best) and best[high + 1] == best[low]:
        high += 1
    first, middle, last = start, start, len(columns)  # bisection will do, since the taps move one way
    while first < last:
        if low <= columns[middle, 0] and columns[middle, -1] <= high:
            first = middle + 1
        else:
            last = middle
        middle = (first + last) // 2
    return first


@kernel
def _resample(
    image: np.ndarray, height: int, width: int, y: float, x: float, step_y: float, step_x: float, extend: bool
) -> np.ndarray:
    rows, row_weights = _taps(image.shape[0], height, y, step_y, max(1.0, abs(step_y)), extend)
    columns, column_weights = _taps(image.shape[1], width, x, step_x, max(1.0, abs(step_x)), extend)
    return _filter(image, rows, row_weights, columns, column_weights)
