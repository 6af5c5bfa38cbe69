"""Maximum flow by growing a search tree from each terminal (Boykov and Kolmogorov, 2004)."""

from typing import NamedTuple

import numpy as np

from segcore.model.cut_network import Network
from segcore.model.jit import kernel

_FREE, _SOURCE, _SINK = 0, 1, -1
_ROOT, _ORPHAN = 8, 9  # in place of a parent's direction
_HUGE = 1 << 62

# Inlined and free of reference counts, helpers cost nothing, however many arrays they take.
_step = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class _Forest(NamedTuple):
    tree: np.ndarray  # _FREE, _SOURCE or _SINK
    parent: np.ndarray  # a direction, _ROOT or _ORPHAN
    depth: np.ndarray  # steps to the root, as of the augmentation numbered `stamp`
    stamp: np.ndarray
    is_active: np.ndarray
    active: np.ndarray  # a ring of the nodes that may still have neighbours to claim
    orphans: np.ndarray  # a ring of the nodes that have lost their parent
    ends: np.ndarray  # the next places to read and write in `active`, then in `orphans`


def source_side(network: Network) -> np.ndarray:
    """Complete the flow, and return which pixels the source still reaches, (n_pixels,) bool."""
    n_nodes = len(network.excess)
    tree, parent, is_active = np.zeros(n_nodes, np.int8), np.empty(n_nodes, np.uint8), np.zeros(n_nodes, bool)
    depth, stamp, active, orphans = np.empty((4, n_nodes), np.uint32)
    ends = np.zeros(4, np.uint32)
    _maximise_flow(network, _Forest(tree, parent, depth, stamp, is_active, active, orphans, ends))
    return tree[network.margin : -network.margin] == _SOURCE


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
                _augment(network, forest, _neighbour(network, node, d), d ^ 1)
            while forest.ends[2] != forest.ends[3]:
                _adopt(network, forest, _take(forest.orphans, forest.ends, 2), clock)
        forest.is_active[node] = False


@_step
def _neighbour(network: Network, node: int, d: int) -> int:
    return np.uint32(node + network.offsets[d])  # type: ignore[return-value]  # unsigned indexes faster


@_step
def _put(ring: np.ndarray, ends: np.ndarray, which: int, node: int) -> None:
    ring[ends[which + 1]] = node
    ends[which + 1] = ends[which + 1] + 1 if ends[which + 1] + 1 < len(ring) else 0


@_step
def _take(ring: np.ndarray, ends: np.ndarray, which: int) -> int:
    node = ring[ends[which]]
    ends[which] = ends[which] + 1 if ends[which] + 1 < len(ring) else 0
    return node


@_step
def _activate(forest: _Forest, node: int) -> None:
    if not forest.is_active[node]:
        forest.is_active[node] = True
        _put(forest.active, forest.ends, 0, node)


@_step
def _orphan(forest: _Forest, node: int) -> None:
    forest.parent[node] = _ORPHAN
    _put(forest.orphans, forest.ends, 2, node)


@_step
def _room(network: Network, tree: int, node: int, d: int) -> int:
    """The capacity that would let `node` be the parent of its neighbour in `tree`."""
    if tree == _SOURCE:
        return network.residual[node, d]
    return network.residual[_neighbour(network, node, d), d ^ 1]


@_step
def _plant(network: Network, forest: _Forest) -> None:
    """Make every node with excess a root. Only sources on a border, and sinks beside a free node, start active."""
    for run in range(len(network.runs)):
        start, stop = network.runs[run, 0] + network.margin, network.runs[run, 1] + network.margin
        excess, tree = network.excess[start:stop], forest.tree[start:]
        for i in range(len(excess)):
            tree[i] = (excess[i] > 0) - (excess[i] < 0)
        forest.parent[start:stop] = _ROOT
        forest.depth[start:stop] = 0
        forest.stamp[start:stop] = 0
    for run in range(len(network.runs)):
        start, stop = network.runs[run, 0] + network.margin, network.runs[run, 1] + network.margin
        tree, on_border = forest.tree[start:stop], forest.is_active[start:]
        for offset in network.offsets:
            other = forest.tree[start + offset :]
            for i in range(len(tree)):
                on_border[i] |= (tree[i] == _SOURCE) & (other[i] != _SOURCE)
                on_border[i] |= (tree[i] == _SINK) & (other[i] == _FREE)
        n_active = np.int64(forest.ends[1])
        for i in range(len(tree)):
            forest.active[np.uint32(n_active)] = start + i
            n_active += on_border[i]
        forest.ends[1] = n_active


@_step
def _grow(network: Network, forest: _Forest, node: int) -> int:
    """Claim free neighbours. Returns the direction in which the other tree is met, or -1."""
    tree = forest.tree[node]
    for d in range(len(network.offsets)):
        other = _neighbour(network, node, d)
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


@_step
def _augment(network: Network, forest: _Forest, tail: int, d: int) -> None:
    """Saturate the path from the source through `tail` and its neighbour to the sink."""
    head = _neighbour(network, tail, d)
    flow = min(
        network.residual[tail, d], _bottleneck(network, forest, tail), _bottleneck(network, forest, head)
    )
    network.residual[tail, d] -= flow
    network.residual[head, d ^ 1] += flow
    _push(network, forest, tail, flow)
    _push(network, forest, head, flow)


@_step
def _bottleneck(network: Network, forest: _Forest, node: int) -> int:
    """The least capacity between a node and its tree's terminal."""
    tree, least = forest.tree[node], _HUGE
    while forest.parent[node] != _ROOT:
        d = forest.parent[node]
        node = _neighbour(network, node, d)
        least = min(least, _room(network, tree, node, d ^ 1))
    return min(least, abs(network.excess[node]))


@_step
def _push(network: Network, forest: _Forest, node: int, flow: int) -> None:
    """Send flow between a node and its tree's terminal, orphaning whatever that cuts off."""
    tree = forest.tree[node]
    while forest.parent[node] != _ROOT:
        d = forest.parent[node]
        parent = _neighbour(network, node, d)
        network.residual[node, d] += tree * flow
        network.residual[parent, d ^ 1] -= tree * flow
        if _room(network, tree, parent, d ^ 1) == 0:
            _orphan(forest, node)
        node = parent
    network.excess[node] -= tree * flow
    if network.excess[node] == 0:
        _orphan(forest, node)


@_step
def _adopt(network: Network, forest: _Forest, node: int, clock: int) -> None:
    """Give an orphan the parent that is nearest to a root, or else set it free."""
    tree, best, least_depth = forest.tree[node], -1, _HUGE
    for d in range(len(network.offsets)):
        other = _neighbour(network, node, d)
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


@_step
def _depth(network: Network, forest: _Forest, start: int, clock: int) -> int:
    """Steps from a node to its root, or `_HUGE` below an orphan. Remembered until the next augmentation."""
    node, depth = start, 0
    while forest.parent[node] != _ROOT and forest.stamp[node] != clock:
        if forest.parent[node] == _ORPHAN:
            return _HUGE
        node = _neighbour(network, node, forest.parent[node])
        depth += 1
    depth += forest.depth[node]
    remaining = depth
    while start != node:
        forest.depth[start] = remaining
        forest.stamp[start] = clock
        start = _neighbour(network, start, forest.parent[start])
        remaining -= 1
    return depth


@_step
def _release(network: Network, forest: _Forest, node: int) -> None:
    """Free a node: its children become orphans, and neighbours that could claim it again become active."""
    tree = forest.tree[node]
    forest.tree[node] = _FREE
    for d in range(len(network.offsets)):
        other = _neighbour(network, node, d)
        if forest.tree[other] == tree:
            if _room(network, tree, other, d ^ 1) > 0:
                _activate(forest, other)
            if forest.parent[other] == d ^ 1:
                _orphan(forest, other)
