"""The work plan: which regions to annotate next, and by whom.

The tissue is sorted into kinds by its features. A kind needs work in proportion to the model's
uncertainty about it, and that need falls as trusted labels of the kind pile up. People take turns,
each taking the region in which their own skills lower the total need the most. So a plan does not
spend a whole round on one kind of tissue, and everyone gets the same number of regions.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from svgpcr.grid import Box
from svgpcr.model.votes import Floats, Indices
from svgpcr.options import SuggestOptions
from svgpcr.workflows.suggesting.look import Look
from svgpcr.workflows.suggesting.team import Worker

KINDS = 96
SURE_FLOOR = 0.05
"""Even tissue that the model is sure of needs some labels: the model may be sure and wrong."""
HALF_LEARNT_CELLS = 30
SECOND_OPINION = 0.3
"""The worth of labelling a cell again, against a new one, were its first label useless."""
BALANCE = 1.0
POWER = 2.0


@dataclass(frozen=True)
class Task:
    slide: str
    annotator: str
    box: Box
    """In base pixels."""
    likely: str
    """The class that the model sees most of."""
    uncertainty: float
    """The mean chance that the model's class is wrong, by its own account."""
    reason: str


@dataclass(frozen=True)
class _Regions:
    """The candidates, each of which sums up its cells."""

    look: Indices
    corners: Indices
    """(region, 4): left, top, right and bottom."""
    open_cells: Floats
    """(region, kind): how many cells a label would be news on."""
    trusted_cells: Floats
    """(region, class): how many cells have a label to measure a newcomer by."""
    drawn_share: Floats
    """(region, person)."""
    mix: Floats
    """(region, class)."""
    uncertainty: Floats


def work_plan(
    looks: Sequence[Look],
    team: Sequence[Worker],
    classes: Sequence[str],
    options: SuggestOptions,
) -> list[Task]:
    """`team` is in the order of `Look.said`."""
    kind = _kinds(np.concatenate([look.features for look in looks]))
    belief = np.concatenate([look.probabilities for look in looks])
    said = np.concatenate([look.said for look in looks])
    trust = np.zeros(len(kind))
    for person, drew in enumerate(said.T > 0):
        trust[drew] = np.maximum(trust[drew], belief[drew] @ team[person].skill ** POWER)
    kind_mix = np.stack([np.bincount(kind, column) for column in belief.T], axis=1)
    kind_mix /= kind_mix.sum(axis=1, keepdims=True).clip(1e-9)
    rarity = belief @ belief.mean(axis=0).clip(0.01) ** -BALANCE
    need = np.bincount(kind, (1 - belief.max(axis=1) + SURE_FLOOR) * rarity)
    learnt = np.bincount(kind, trust) + HALF_LEARNT_CELLS
    regions = _regions(looks, kind, trust, options.region_um)
    free = np.ones(len(regions.look), bool)
    barred = regions.drawn_share.T > 0.5
    tasks = []
    working = [(person, worker) for person, worker in enumerate(team) if worker.takes_work]
    best_first = sorted(working, key=lambda one: -one[1].skill.mean())
    for turn, (person, worker) in itertools.product(range(options.regions), best_first):
        gained = regions.open_cells * (kind_mix @ worker.skill**POWER + 1e-3)
        value = (learnt**-0.5 - (learnt + gained) ** -0.5) @ need * free
        yardstick = np.sqrt(regions.trusted_cells).sum(axis=1) * ~barred[person]
        is_test = worker.needs_overlap and turn == 0 and yardstick.any()
        value = yardstick if is_test else value * ~barred[person]
        if not value.any():
            continue
        chosen = int(value.argmax())
        overlapping = _overlapping(regions, chosen)
        barred[person] |= overlapping
        free &= ~overlapping
        learnt += gained[chosen]
        is_drawn = regions.drawn_share[chosen].sum() > 0.5
        reason = "second opinion" if is_drawn else "new tissue"
        tasks.append(
            Task(
                slide=looks[regions.look[chosen]].slide,
                annotator=worker.name,
                box=Box(*regions.corners[chosen].tolist()),
                likely=classes[regions.mix[chosen].argmax()],
                uncertainty=float(regions.uncertainty[chosen]),
                reason="to measure reliability" if is_test else reason,
            )
        )
    return tasks


def _kinds(features: NDArray[np.float32]) -> Indices:
    """(cell,): a few steps of k-means on a sample, which is all that a rough sorting needs."""
    from scipy.cluster.vq import kmeans, vq

    sample = np.random.default_rng(0).permutation(features)[:8000]
    centres, _ = kmeans(sample, sample[:KINDS], thresh=1e-2 * float(sample.std()))
    return np.asarray(vq(features, centres)[0], np.int64)


def _regions(looks: Sequence[Look], kind: Indices, trust: Floats, side_um: float) -> _Regions:
    rows, kinds = [], kind.max() + 1
    starts = np.cumsum([0, *(len(look.base_xy) for look in looks)])
    for index, (look, start) in enumerate(zip(looks, starts, strict=False)):
        x, y = look.base_xy.T
        for left, top, right, bottom in _squares(look, side_um):
            cells = np.flatnonzero((x >= left) & (x < right) & (y >= top) & (y < bottom))
            if not len(cells):
                continue
            drew, belief = look.said[cells] > 0, look.probabilities[cells]
            trusted = trust[start + cells]
            news = np.where(drew.any(axis=1), SECOND_OPINION * (1.001 - trusted), 1)
            rows.append(
                (
                    index,
                    (left, top, right, bottom),
                    np.bincount(kind[start + cells], news, kinds),
                    trusted @ belief,
                    drew.mean(axis=0),
                    belief.mean(axis=0),
                    1 - belief.max(axis=1).mean(),
                )
            )
    return _Regions(*map(np.array, zip(*rows, strict=True)))


def _squares(look: Look, side_um: float) -> Iterator[list[int]]:
    """As many squares as fit in each block, or one around it, moved to lie on the slide."""
    size = np.minimum(round(side_um / look.mpp), look.size_px)
    for left, top, right, bottom in look.blocks:
        start, end = np.array([left, top]), np.minimum([right, bottom], look.size_px)
        count = np.maximum((end - start + 1) // size, 1)
        for place in np.ndindex(*count.astype(int)):
            corner = (start + end - count * size) / 2 + place * size
            corner = corner.round().clip(0, look.size_px - size).astype(int)
            yield [*corner.tolist(), *(corner + size).tolist()]


def _overlapping(regions: _Regions, chosen: int) -> NDArray[np.bool_]:
    """(region,): those that share more than a sliver with the chosen one, itself included."""
    corners = regions.corners
    starts, ends = corners[:, :2], corners[:, 2:]
    common = np.minimum(ends, ends[chosen]) - np.maximum(starts, starts[chosen])
    return np.asarray((common > 1).all(axis=1) & (regions.look == regions.look[chosen]))
