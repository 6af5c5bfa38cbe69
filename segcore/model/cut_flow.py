"""Maximum flow on a row-major grid, by growing two search trees (Boykov and Kolmogorov, 2004).

A pixel is a node, and its neighbour in direction d is the node ``offsets[d]`` further on; ``d ^ 1`` is the
way back. Idle nodes pad both ends, and edges that would wrap round a row have no capacity, so nothing checks
bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from segcore.model.jit import kernel

_UNIT = np.int32
_WEIGHT_BITS = 26
_FIXED = 2.0 ** (_WEIGHT_BITS + 3) + 1  # odds that outweigh all eight edges; larger ones change nothing

_FREE, _SOURCE, _SINK = 0, 1, -1
_ROOT, _ORPHAN = 8, 9  # in place of a parent's direction
_FAR = 1 << 30


class Network(NamedTuple):
    offsets: np.ndarray  # (n_directions,)
    residual: np.ndarray  # (n_nodes, n_directions): capacity left from each node to each neighbour
    excess: np.ndarray  # (n_nodes,): capacity left from the source if positive, to the sink if negative
    odds: np.ndarray  # (n_pixels,): the terminal capacities that `excess` started from


class _Forest(NamedTuple):
    tree: np.ndarray  # _FREE, _SOURCE or _SINK
    parent: np.ndarray  # a direction, _ROOT or _ORPHAN
    depth: np.ndarray  # steps to the root, as of the augmentation numbered `stamp`
    stamp: np.ndarray
    is_active: np.ndarray
    active: np.ndarray  # a ring of the nodes that may still have neighbours to claim
    orphans: np.ndarray  # a ring of the nodes that have lost their parent
    ends: np.ndarray  # the next places to read and write in `active`, then in `orphans`


def scale_for(largest_weight: float) -> float:
    """The power of two that turns capacities into integers."""
    exponent = math.frexp(largest_weight)[1] if largest_weight else -1000
    return math.ldexp(1.0, min(_WEIGHT_BITS - exponent, 1000))


def empty_network(steps: np.ndarray, height: int, width: int) -> Network:
    offsets = np.array([sign * (dy * width + dx) for dy, dx in steps.tolist() for sign in (1, -1)])
    n_nodes = height * width + 2 * (width + 1)
    residual = np.zeros((n_nodes, len(offsets)), _UNIT)
    return Network(offsets, residual, np.zeros(n_nodes, _UNIT), np.zeros(height * width, _UNIT))


def source_side(network: Network) -> np.ndarray:
    """Complete the flow, and return which pixels the source still reaches, (n_pixels,) bool."""
    n_nodes = len(network.excess)
    tree, parent, is_active = np.zeros((3, n_nodes), np.int8)
    depth, stamp, active, orphans = np.empty((4, n_nodes), np.uint32)
    _maximise_flow(network, _Forest(tree, parent, depth, stamp, is_active, active, orphans, np.zeros(4, int)))
    margin = (n_nodes - len(network.odds)) // 2
    return tree[margin:-margin] == _SOURCE


@kernel
def largest_weight(weights: np.ndarray, valid: np.ndarray, steps: np.ndarray) -> float:
    """Among the edges between valid pixels; infinite if any of them is negative or not a number."""
    n_steps, height, width = weights.shape
    largest = 0.0
    for d in range(n_steps):
        dy, dx = steps[d, 0], steps[d, 1]
        for y in range(height - dy):
            for x in range(max(0, -dx), width - max(0, dx)):
                if valid[y, x] and valid[y + dy, x + dx] and not 0 <= weights[d, y, x] <= largest:
                    largest = weights[d, y, x] if weights[d, y, x] > 0 else np.inf
    return largest


@kernel
def set_edges(
    network: Network, weights: np.ndarray, valid: np.ndarray, steps: np.ndarray, scale: float
) -> None:
    n_steps, height, width = weights.shape
    for y in range(height):
        for d in range(n_steps):
            dy, dx = steps[d, 0], steps[d, 1]
            for x in range(max(0, -dx), width - max(0, dx) if y + dy < height else 0):
                if valid[y, x] and valid[y + dy, x + dx]:
                    node = (y + 1) * width + x + 1
                    capacity = _UNIT(weights[d, y, x] * scale + 0.5)
                    network.residual[node, 2 * d] = capacity
                    network.residual[node + dy * width + dx, 2 * d + 1] = capacity


@kernel
def set_odds(network: Network, odds: np.ndarray, valid: np.ndarray, scale: float) -> bool:
    """Change the terminal capacities, keeping the flow between pixels. Returns whether all were finite."""
    excess = network.excess[(len(network.excess) - len(odds)) // 2 :]
    all_finite = True
    for pixel in range(len(odds)):
        value = odds[pixel] if valid[pixel] else 0.0
        is_finite = abs(value) < np.inf
        all_finite &= is_finite
        capacity = _UNIT(np.rint(min(max(value * scale if is_finite else 0.0, -_FIXED), _FIXED)))
        excess[pixel] += capacity - network.odds[pixel]
        network.odds[pixel] = capacity
    return all_finite


@kernel(_nrt=False)
def _maximise_flow(network: Network, forest: _Forest) -> None:
    _plant(network, forest)
    clock = 0
    while forest.ends[0] != forest.ends[1]:
        node = _take(forest.active, forest.ends, 0)
        while forest.tree[node] != _FREE:
            d = _grow(network, forest, node)
            if d < 0:
                break
            clock += 1
            if forest.tree[node] == _SOURCE:
                _augment(network, forest, node, d)
            else:
                _augment(network, forest, node + network.offsets[d], d ^ 1)
            while forest.ends[2] != forest.ends[3]:
                _adopt(network, forest, _take(forest.orphans, forest.ends, 2), clock)
        forest.is_active[node] = False


@kernel(_nrt=False)
def _put(ring: np.ndarray, ends: np.ndarray, which: int, node: int) -> None:
    ring[ends[which + 1]] = node
    ends[which + 1] = ends[which + 1] + 1 if ends[which + 1] + 1 < len(ring) else 0


@kernel(_nrt=False)
def _take(ring: np.ndarray, ends: np.ndarray, which: int) -> int:
    node = np.int64(ring[ends[which]])
    ends[which] = ends[which] + 1 if ends[which] + 1 < len(ring) else 0
    return node


@kernel(_nrt=False)
def _activate(forest: _Forest, node: int) -> None:
    if not forest.is_active[node]:
        forest.is_active[node] = True
        _put(forest.active, forest.ends, 0, node)


@kernel(_nrt=False)
def _orphan(forest: _Forest, node: int) -> None:
    forest.parent[node] = _ORPHAN
    _put(forest.orphans, forest.ends, 2, node)


@kernel(_nrt=False)
def _room(network: Network, tree: int, node: int, d: int) -> int:
    """The capacity that would let `node` be the parent of its neighbour in `tree`."""
    if tree == _SOURCE:
        return network.residual[node, d]
    return network.residual[node + network.offsets[d], d ^ 1]


@kernel(_nrt=False)
def _plant(network: Network, forest: _Forest) -> None:
    """Make every node with excess a root. Only those beside another kind of node have anything to do."""
    tree, n_nodes = forest.tree, len(forest.tree)
    for node in range(n_nodes):
        tree[node] = (network.excess[node] > 0) - (network.excess[node] < 0)
        forest.parent[node] = _ROOT
        forest.depth[node] = 0
        forest.stamp[node] = 0
    margin = (n_nodes - len(network.odds)) // 2
    own, on_border = tree[margin:], forest.is_active[margin:]
    for offset in network.offsets:
        other = tree[margin + offset :]
        for pixel in range(len(network.odds)):
            on_border[pixel] |= (own[pixel] != other[pixel]) & (own[pixel] != _FREE)
    for node in range(n_nodes):
        if forest.is_active[node]:
            _put(forest.active, forest.ends, 0, node)


@kernel(_nrt=False)
def _grow(network: Network, forest: _Forest, node: int) -> int:
    """Claim free neighbours. Returns the direction in which the other tree is met, or -1."""
    tree = forest.tree[node]
    for d in range(len(network.offsets)):
        other = node + network.offsets[d]
        if forest.tree[other] == tree or _room(network, tree, node, d) == 0:
            continue
        if forest.tree[other] != _FREE:
            return d
        forest.tree[other] = tree
        forest.parent[other] = d ^ 1
        forest.depth[other] = forest.depth[node] + 1
        forest.stamp[other] = forest.stamp[node]
        _activate(forest, other)
    return -1


@kernel(_nrt=False)
def _augment(network: Network, forest: _Forest, tail: int, d: int) -> None:
    """Saturate the path from the source through `tail` and its neighbour to the sink."""
    head = tail + network.offsets[d]
    flow = min(
        network.residual[tail, d], _bottleneck(network, forest, tail), _bottleneck(network, forest, head)
    )
    network.residual[tail, d] -= flow
    network.residual[head, d ^ 1] += flow
    _push(network, forest, tail, flow)
    _push(network, forest, head, flow)


@kernel(_nrt=False)
def _bottleneck(network: Network, forest: _Forest, node: int) -> int:
    """The least capacity between a node and its tree's terminal."""
    tree, least = forest.tree[node], np.iinfo(_UNIT).max
    while forest.parent[node] != _ROOT:
        d = forest.parent[node]
        node += network.offsets[d]
        least = min(least, _room(network, tree, node, d ^ 1))
    return min(least, abs(network.excess[node]))


@kernel(_nrt=False)
def _push(network: Network, forest: _Forest, node: int, flow: int) -> None:
    """Send flow between a node and its tree's terminal, orphaning whatever that cuts off."""
    tree = forest.tree[node]
    while forest.parent[node] != _ROOT:
        d = forest.parent[node]
        parent = node + network.offsets[d]
        network.residual[node, d] += tree * flow
        network.residual[parent, d ^ 1] -= tree * flow
        if _room(network, tree, parent, d ^ 1) == 0:
            _orphan(forest, node)
        node = parent
    network.excess[node] -= tree * flow
    if network.excess[node] == 0:
        _orphan(forest, node)


@kernel(_nrt=False)
def _adopt(network: Network, forest: _Forest, node: int, clock: int) -> None:
    """Give an orphan the parent that is nearest to a root, or else set it free."""
    tree, best, least_depth = forest.tree[node], -1, _FAR
    for d in range(len(network.offsets)):
        other = node + network.offsets[d]
        if forest.tree[other] == tree and _room(network, tree, other, d ^ 1) > 0:
            depth = _depth(network, forest, other, clock)
            if depth < least_depth:
                best, least_depth = d, depth
    if best < 0:
        _release(network, forest, node)
        return
    forest.parent[node] = best
    forest.depth[node] = least_depth + 1
    forest.stamp[node] = clock


@kernel(_nrt=False)
def _depth(network: Network, forest: _Forest, start: int, clock: int) -> int:
    """Steps from a node to its root, or `_FAR` below an orphan. Remembered until the next augmentation."""
    node, depth = start, 0
    while forest.parent[node] != _ROOT and forest.stamp[node] != clock:
        if forest.parent[node] == _ORPHAN:
            return _FAR
        node += network.offsets[forest.parent[node]]
        depth += 1
    depth += forest.depth[node]
    remaining = depth
    while start != node:
        forest.depth[start] = remaining
        forest.stamp[start] = clock
        start += network.offsets[forest.parent[start]]
        remaining -= 1
    return depth


@kernel(_nrt=False)
def _release(network: Network, forest: _Forest, node: int) -> None:
    """Free a node: its children become orphans, and neighbours that could claim it again become active."""
    tree = forest.tree[node]
    forest.tree[node] = _FREE
    for d in range(len(network.offsets)):
        other = node + network.offsets[d]
        if forest.tree[other] == tree:
            if _room(network, tree, other, d ^ 1) > 0:
                _activate(forest, other)
            if forest.parent[other] == d ^ 1:
                _orphan(forest, other)
