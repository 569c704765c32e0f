"""The borders between a grid's classes, as rings of straight edges along the cells' sides.

A node is a corner of cells where a border turns or branches. An edge runs from one node to the
next with its class on the right, so a border between two classes is two opposite edges.
Directions are east, south, west and north, 0 to 3: adding one turns right on screen.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from svgpcr.annotations.geometry import spans

Indices = NDArray[np.intp]

EAST, SOUTH, WEST, NORTH = range(4)
STRIP_CELLS = 1 << 18
"""Cells looked at in one go: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Borders:
    """Edges in order around each ring, with each shell followed by its holes."""

    node_xy: Indices
    """(node, xy) in cells."""
    is_junction: NDArray[np.bool_]
    """(node,): three or four borders meet there."""
    start: Indices
    """(edge,): the node that it leaves."""
    direction: Indices
    label: NDArray[np.uint8]
    """(edge,): the class on its right; never 0."""
    across: NDArray[np.uint8]
    """(edge,): the class on its left."""
    following: Indices
    """(edge,): the next edge of its ring."""
    ring: Indices
    """(edge,), ascending."""
    polygon: Indices
    """(ring,), ascending."""


def find_borders(labels: NDArray[np.uint8], max_nodes: int) -> Borders | None:
    """The rings around every 4-connected patch of one class, or None past `max_nodes`."""
    nodes = _find_nodes(labels, max_nodes)
    if nodes is None:
        return None
    node_xy, right_cell = nodes
    left_cell = np.roll(right_cell, 1, axis=1)
    has_border = right_cell != left_cell
    slots = np.flatnonzero(has_border & (right_cell != 0))  # 4 × node + direction
    start, direction = slots >> 2, slots & 3
    end = _neighbours(node_xy).ravel()[slots]
    following = _link(slots, end, right_cell.ravel())

    ring, first = _cycles(following)
    shell = _shells(node_xy, start, end, direction, ring, first)
    ring_order = np.lexsort((first, shell))  # A shell starts above, or left of, all its holes.
    order = _walk(following, ring, first, ring_order)
    return Borders(
        node_xy=node_xy,
        is_junction=np.bitwise_count(has_border.view(np.uint32).ravel()) > 2,
        start=start[order],
        direction=direction[order],
        label=right_cell.ravel()[slots[order]],
        across=left_cell.ravel()[slots[order]],
        following=_inverse(order)[following[order]],
        ring=_inverse(ring_order)[ring[order]],
        polygon=np.cumsum(shell[ring_order] == ring_order) - 1,
    )


def _find_nodes(
    labels: NDArray[np.uint8], max_nodes: int
) -> tuple[Indices, NDArray[np.uint8]] | None:
    """Nodes in reading order: (node, xy), and (node, direction) the cell right of that way out."""
    height, width = labels.shape
    stride, found = width + 2, 0
    strip_rows = STRIP_CELLS // stride + 1
    places, cells = [np.empty(0, np.intp)], [np.empty((0, 4), np.uint8)]
    for top in range(0, height + 1, strip_rows):
        rows = labels[max(top - 1, 0) : top + strip_rows]
        if not rows.max(initial=0):
            continue
        framed = np.pad(rows, ((int(top == 0), int(top + strip_rows > height)), (1, 1))).ravel()
        beside, below = framed[:-1] != framed[1:], framed[:-stride] != framed[stride:]
        at = np.flatnonzero((beside[:-stride] | beside[stride:]) & (below[:-1] | below[1:]))
        found += len(at)
        if found > max_nodes:
            return None
        places.append(at + top * stride)
        cells.append(framed[at[:, None] + np.array([stride + 1, stride, 0, 1])])
    y, x = np.divmod(np.concatenate(places), stride)
    return np.stack([x, y], axis=1), np.concatenate(cells)


def _neighbours(node_xy: Indices) -> Indices:
    """(node, direction): the next node that way, wherever a border leads to one."""
    x, node = node_xy[:, 0], np.arange(len(node_xy))
    # In 16 bits, NumPy sorts by radix.
    by_column = np.argsort(x.astype(np.min_scalar_type(x.max(initial=0))), kind="stable")
    neighbour = np.empty((len(node), 4), np.intp)
    neighbour[:, EAST], neighbour[:, WEST] = node + 1, node - 1
    neighbour[by_column, SOUTH] = np.roll(by_column, -1)
    neighbour[by_column, NORTH] = np.roll(by_column, 1)
    return neighbour


def _link(slots: Indices, end: Indices, right_cell: NDArray[np.uint8]) -> Indices:
    """(edge,): the edge that follows it, keeping its class on the right."""
    edge_at = np.empty(len(right_cell), np.intp)
    edge_at[slots] = np.arange(len(slots))
    ahead = 4 * end + (slots & 3)
    right, left = 4 * end + ((slots + 1) & 3), 4 * end + ((slots - 1) & 3)
    label = right_cell[slots]
    goes_on, on_diagonal = right_cell[ahead] == label, right_cell[left] == label
    following = edge_at[np.where(goes_on, np.where(on_diagonal, left, ahead), right)]
    # A ring may not touch itself. Where a patch meets itself at a corner, turning left instead
    # parts the ring into two that touch, which is allowed.
    pinch = np.flatnonzero(on_diagonal & ~goes_on)
    if len(pinch):
        ring, other = _cycles(following)[0], edge_at[left[pinch]]
        following[pinch] = np.where(ring[pinch] == ring[other], other, following[pinch])
    return following


def _shells(
    node_xy: Indices,
    start: Indices,
    end: Indices,
    direction: Indices,
    ring: Indices,
    first: Indices,
) -> Indices:
    """(ring,): the shell of its polygon. Due west of a hole's top lies another of its rings."""
    holes = np.flatnonzero(direction[first] == SOUTH)
    rising = np.flatnonzero(direction == NORTH)
    (x, top), bottom = node_xy[end[rising]].T, node_xy[start[rising], 1]
    edge, step = spans(bottom - top)
    sides = (top[edge] + step) << 32 | x[edge]
    by_place = np.argsort(sides)
    hole_x, hole_y = node_xy[start[first[holes]]].T
    west = by_place[np.searchsorted(sides[by_place], hole_y << 32 | hole_x) - 1]
    shell = np.arange(len(first))
    shell[holes] = ring[rising[edge[west]]]
    while not np.array_equal(further := shell[shell], shell):
        shell = further
    return shell


def _cycles(following: Indices) -> tuple[Indices, Indices]:
    """(edge,) its ring, and (ring,) its first edge in reading order."""
    count, ring = csgraph.connected_components(_graph(following), connection="strong")
    first = np.full(count, len(following))
    np.minimum.at(first, ring, np.arange(len(following)))
    return ring, first


def _walk(following: Indices, ring: Indices, first: Indices, ring_order: Indices) -> Indices:
    """All edges, ring by ring: the rings are cut, joined into one chain and walked in one go."""
    if not len(following):
        return following
    onward = np.empty_like(first)
    onward[ring_order] = np.roll(first[ring_order], -1)
    chain = np.where(following == first[ring], onward[ring], following)
    order = csgraph.breadth_first_order(
        _graph(chain), first[ring_order[0]], return_predecessors=False
    )
    return np.asarray(order, np.intp)


def _graph(following: Indices) -> csr_array:
    count = len(following)
    links = np.ones(count), following.astype(np.int32), np.arange(count + 1, dtype=np.int32)
    return csr_array(links, shape=(count, count))


def _inverse(order: Indices) -> Indices:
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return place
