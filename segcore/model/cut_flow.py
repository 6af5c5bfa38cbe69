"""Maximum flow by growing a search tree from each terminal (Boykov and Kolmogorov, 2004).

When the terminal capacities change, the flow and the trees are kept and mended (Kohli and Torr, 2005).
"""

from typing import NamedTuple

import numpy as np

from segcore.model.cut_network import Network
from segcore.model.jit import kernel

_FREE, _SOURCE, _SINK = 0, 1, -1
_ROOT, _ORPHAN = 8, 9  # in place of a parent's direction
_HUGE = 1 << 62

# Inlined and free of reference counts, helpers cost nothing, however many arrays they take.
_step = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Forest(NamedTuple):
    tree: np.ndarray  # _FREE, _SOURCE or _SINK
    parent: np.ndarray  # a direction, _ROOT or _ORPHAN
    depth: np.ndarray  # steps to the root, as of the augmentation numbered `stamp`
    stamp: np.ndarray
    is_active: np.ndarray
    active: np.ndarray  # a ring of the nodes that may still have neighbours to claim
    orphans: np.ndarray  # a ring of the nodes that have lost their parent
    ends: np.ndarray  # the next places to read and write in `active`, then in `orphans`
    clock: np.ndarray  # (1,): the number of the last augmentation, or 0 before the trees are planted


def empty_forest(network: Network) -> Forest:
    n_nodes = len(network.excess)
    tree, parent, is_active = np.zeros(n_nodes, np.int8), np.empty(n_nodes, np.uint8), np.zeros(n_nodes, bool)
    depth, stamp, active, orphans = np.empty((4, n_nodes), np.uint32)
    return Forest(
        tree, parent, depth, stamp, is_active, active, orphans, np.zeros(4, np.uint32), np.zeros(1, np.int64)
    )


def source_side(network: Network, forest: Forest) -> np.ndarray:
    """Complete the flow, and return which pixels the source still reaches, (n_pixels,) bool."""
    _maximise_flow(network, forest)
    return forest.tree[network.margin : -network.margin] == _SOURCE


@kernel(_nrt=False)
def _maximise_flow(network: Network, forest: Forest) -> None:
    clock = forest.clock[0] + 1
    if not (1 < clock < 1 << 31 and _mend(network, forest)):
        _plant(network, forest)
        clock = 1
    node, has_met = np.uint32(0), False
    while True:
        while forest.ends[2] != forest.ends[3]:
            orphan = _take(forest.orphans, forest.ends, 2)
            if forest.parent[orphan] == _ORPHAN:
                _adopt(network, forest, orphan, clock)
        if not has_met:
            if forest.ends[0] == forest.ends[1]:
                break
            node = _take(forest.active, forest.ends, 0)
        d = -1 if forest.tree[node] == _FREE else _grow(network, forest, node)
        has_met = forest.is_active[node] = d >= 0
        if has_met:
            clock += 1
            _augment(network, forest, node, d)
    forest.clock[0] = clock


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
def _activate(forest: Forest, node: int) -> None:
    if not forest.is_active[node]:
        forest.is_active[node] = True
        _put(forest.active, forest.ends, 0, node)


@_step
def _orphan(forest: Forest, node: int) -> None:
    forest.parent[node] = _ORPHAN
    _put(forest.orphans, forest.ends, 2, node)


@_step
def _room(network: Network, tree: int, node: int, d: int) -> int:
    """The capacity that would let `node` be the parent of its neighbour in `tree`."""
    if tree == _SOURCE:
        return network.residual[node, d]
    return network.residual[_neighbour(network, node, d), d ^ 1]


@_step
def _plant(network: Network, forest: Forest) -> None:
    """Make a root of every node with excess. Sources on a border and sinks by a free node are active."""
    for run in range(len(network.runs)):
        start, stop = network.runs[run, 0] + network.margin, network.runs[run, 1] + network.margin
        excess, tree = network.excess[start:stop], forest.tree[start:]
        for i in range(len(excess)):
            tree[i] = (excess[i] > 0) - (excess[i] < 0)
        forest.parent[start:stop] = _ROOT
        forest.depth[start:stop] = 0
        forest.stamp[start:stop] = 0
        forest.is_active[start:stop] = False
    n_active = 0
    for run in range(len(network.runs)):
        start, stop = network.runs[run, 0] + network.margin, network.runs[run, 1] + network.margin
        tree, on_border = forest.tree[start:stop], forest.is_active[start:]
        for offset in network.offsets:
            other = forest.tree[start + offset :]
            for i in range(len(tree)):
                on_border[i] |= (tree[i] == _SOURCE) & (other[i] != _SOURCE)
                on_border[i] |= (tree[i] == _SINK) & (other[i] == _FREE)
        for i in range(len(tree)):
            forest.active[np.uint32(n_active)] = start + i
            n_active += on_border[i]
    forest.ends[:] = 0
    forest.ends[1] = n_active


@_step
def _mend(network: Network, forest: Forest) -> bool:
    """Make the roots agree with the excess again, unless so many differ that planting afresh is quicker."""
    n_stale = 0
    for run in range(len(network.runs)):
        start, stop = network.runs[run, 0] + network.margin, network.runs[run, 1] + network.margin
        excess, tree, parent = network.excess[start:stop], forest.tree[start:], forest.parent[start:]
        is_stale = forest.is_active[start:]
        for i in range(len(excess)):
            is_stale[i] = (excess[i] > 0) - (excess[i] < 0) != tree[i] * (parent[i] == _ROOT)
        for i in range(len(excess)):
            if is_stale[i]:
                forest.active[n_stale] = start + i
                n_stale += 1
    if n_stale > len(network.odds) // 8:
        return False
    forest.ends[:] = 0
    forest.ends[1] = n_stale
    for i in range(n_stale):
        _reroot(network, forest, forest.active[i])
    return True


@_step
def _reroot(network: Network, forest: Forest, node: int) -> None:
    tree = (network.excess[node] > 0) - (network.excess[node] < 0)
    if tree == _FREE:
        _orphan(forest, node)
        return
    if forest.tree[node] == -tree:
        _release(network, forest, node)
    forest.tree[node], forest.parent[node], forest.depth[node] = tree, _ROOT, 0


@_step
def _grow(network: Network, forest: Forest, node: int) -> int:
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
def _augment(network: Network, forest: Forest, node: int, d: int) -> None:
    """Saturate the path from the source to the sink that joins `node` to its neighbour."""
    tail, head = node, _neighbour(network, node, d)
    if forest.tree[node] == _SINK:
        tail, head, d = head, tail, d ^ 1
    flow = min(
        network.residual[tail, d], _bottleneck(network, forest, tail), _bottleneck(network, forest, head)
    )
    network.residual[tail, d] -= flow
    network.residual[head, d ^ 1] += flow
    _push(network, forest, tail, flow)
    _push(network, forest, head, flow)


@_step
def _bottleneck(network: Network, forest: Forest, node: int) -> int:
    """The least capacity between a node and its tree's terminal."""
    tree, least = forest.tree[node], _HUGE
    while forest.parent[node] != _ROOT:
        d = forest.parent[node]
        node = _neighbour(network, node, d)
        least = min(least, _room(network, tree, node, d ^ 1))
    return min(least, abs(network.excess[node]))


@_step
def _push(network: Network, forest: Forest, node: int, flow: int) -> None:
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
def _adopt(network: Network, forest: Forest, node: int, clock: int) -> None:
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
def _depth(network: Network, forest: Forest, start: int, clock: int) -> int:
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
def _release(network: Network, forest: Forest, node: int) -> None:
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
