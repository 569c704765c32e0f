"""Turns staircase borders into few straight lines that leave every cell's centre on its side.

A line that passes between the same centres as the border did cannot meet any other border, so
the polygons stay valid and rasterise back to the grid with no check or repair. Each border is
straightened once for both of its sides, so no gap or overlap can open.
"""

import numpy as np
from numpy.typing import NDArray

from svgpcr.annotations.geometry import Points, spans
from svgpcr.annotations.vectorize.borders import Borders, Indices

LONGEST_TREAD = 32
"""In cells. Beside a longer edge, a step of one cell is a real step and not part of a slope."""
LONGEST_LINE = 128
"""In edges. All lines grow together, an edge at a time, so this bounds the number of rounds."""
TO_CENTRE = 0.49
"""Just short of half a cell, so that rounding the result moves no line across a centre."""

# Points are complex numbers here, x + iy, which makes each vector step one array operation.
Vectors = NDArray[np.complex128]
_HEADINGS = np.array([1, 1j, -1, -1j])


def straighten(borders: Borders) -> tuple[Points, Indices]:
    """The vertices that are left, (vertex, xy) in cells, and the ring of each."""
    following = borders.following
    preceding = np.empty_like(following)
    preceding[following] = np.arange(len(following))
    corner = borders.node_xy.astype(np.float64).view(np.complex128).ravel()[borders.start]
    middle = (corner + corner[following]) / 2
    heading = _HEADINGS[borders.direction]
    turn = (borders.direction - borders.direction[preceding]) & 3  # 1 is right, 3 is left.
    turn[borders.is_junction[borders.start]] = 0

    length = np.abs(corner[following] - corner)
    is_step = (length == 1) & (turn * turn[following] == 3)
    is_step &= np.maximum(length[preceding], length[following]) <= LONGEST_TREAD
    is_sharp = ~(is_step | is_step[preceding])

    leads = borders.label > borders.across
    inner_centre = corner + TO_CENTRE * (heading - heading[preceding])
    is_anchor = leads & ~is_sharp & (spans(np.bincount(borders.ring))[1] % LONGEST_LINE == 0)
    keeps_middle = _grow_lines(
        np.flatnonzero(leads & is_sharp),
        is_anchor,
        following,
        is_sharp,
        targets=np.stack([corner, middle]),
        centres=inner_centre,
        turns_right=turn == 1,
    )
    # The edge that runs the other way leaves this edge's end in the opposite direction.
    kept = np.zeros((len(borders.node_xy), 4), np.bool_)
    kept[borders.start[following[keeps_middle]], borders.direction[keeps_middle] ^ 2] = True
    keeps_middle |= kept[borders.start, borders.direction]

    vertex = np.flatnonzero(np.stack([is_sharp, keeps_middle], axis=1))
    edge = vertex >> 1
    points = np.where(vertex & 1, middle[edge], corner[edge])
    return points.view(np.float64).reshape(-1, 2), borders.ring[edge]


def _grow_lines(
    from_corner: Indices,
    is_anchor: NDArray[np.bool_],
    following: Indices,
    is_sharp: NDArray[np.bool_],
    targets: Vectors,
    centres: Vectors,
    turns_right: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """(edge,): whether a line must bend at its middle.

    Lines start at the corners of the edges `from_corner` and at the middles of the anchors. Each
    reaches on from middle to middle while it fits between the centres inside the turns that it
    has cut, and ends at the next sharp corner or anchor. `targets` is (corner or middle, edge).
    """
    corner, middle = targets
    bends, from_middle = is_anchor.copy(), np.flatnonzero(is_anchor)
    edge, origin = np.r_[from_corner, from_middle], np.r_[corner[from_corner], middle[from_middle]]
    # From the origin to the tightest centre on each side; 0 while there is none.
    left, right = np.zeros((2, len(edge)), np.complex128)
    while len(edge):
        onward = following[edge]
        ends, on_right = is_sharp[onward], turns_right[onward]
        adds_left, adds_right = ~ends & ~on_right, ~ends & on_right
        centre = centres[onward] - origin
        left = np.where(adds_left & _clockwise(left, centre), centre, left)
        right = np.where(adds_right & _clockwise(centre, right), centre, right)

        line = np.where(ends, corner[onward], middle[onward]) - origin
        stuck = np.flatnonzero(~(_clockwise(left, line) & _clockwise(line, right)))
        bends[edge[stuck]] = True
        origin[stuck] = middle[edge[stuck]]
        centre = centres[onward[stuck]] - origin[stuck]
        left[stuck], right[stuck] = centre * adds_left[stuck], centre * adds_right[stuck]

        goes_on = np.flatnonzero(~(ends | is_anchor[onward]))
        edge, origin, left, right = onward[goes_on], origin[goes_on], left[goes_on], right[goes_on]
    return bends


def _clockwise(first: Vectors, second: Vectors) -> NDArray[np.bool_]:
    """Whether `second` points right of `first` on screen; true too if either is 0."""
    return first.real * second.imag >= first.imag * second.real
