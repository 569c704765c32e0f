"""The work plan: which regions to annotate next, and by whom.

The tissue is sorted into kinds by its features. A kind needs work in proportion to the model's
uncertainty about it, and that need falls as trusted labels of the kind pile up. People take turns,
each taking the region in which their own skills lower the total need the most. So a plan does not
spend a whole round on one kind of tissue, and everyone gets the same number of regions.

People who are not yet shown to be reliable choose among the regions just given to the others. Their
labels alone would teach the model their habits; beside a better person's, they expose them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans, vq

from svgpcr.grid import Box
from svgpcr.model.votes import Floats, Indices
from svgpcr.options import SuggestOptions
from svgpcr.workflows.suggest.look import Look
from svgpcr.workflows.suggest.team import Worker, leaders_and_followers

KINDS = 96
SURE_FLOOR = 0.05
"""Even tissue that the model is sure of needs some labels: the model may be sure and wrong."""
HALF_LEARNT_CELLS = 30
SECOND_OPINION = 0.3
"""The worth of labelling a cell again, against a new one, were its first label useless."""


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
    news: Floats
    """(region, kind): what a faultless drawing would teach, in cells at even odds."""
    drawn_share: Floats
    """(region, person)."""
    likely: Indices
    uncertainty: Floats


def work_plan(
    looks: Sequence[Look], team: Sequence[Worker], classes: Sequence[str], options: SuggestOptions
) -> list[Task]:
    """`team` is in the order of `Look.said`."""
    kind = _kinds(np.concatenate([look.features for look in looks]))
    belief = np.concatenate([look.probabilities for look in looks])
    worth = np.array([worker.skill for worker in team]) ** 2
    trust = np.zeros(len(kind))
    for person, drew in enumerate(np.concatenate([look.said for look in looks]).T > 0):
        trust[drew] = np.maximum(trust[drew], belief[drew] @ worth[person])
    kind_mix = np.stack([np.bincount(kind, column) for column in belief.T], axis=1)
    kind_mix = kind_mix / np.bincount(kind).clip(1)[:, None]
    rarity = belief @ (1 / belief.mean(axis=0).clip(0.01))
    doubt = np.concatenate([look.doubt for look in looks])
    need = np.bincount(kind, (doubt + SURE_FLOOR) * rarity)
    learnt = np.bincount(kind, trust) + HALF_LEARNT_CELLS
    if (regions := _regions(looks, kind, trust, options.region_um)) is None:
        return []

    leaders, followers = leaders_and_followers(team)
    is_new = regions.drawn_share.sum(axis=1) <= 0.5
    not_theirs, free = regions.drawn_share.T <= 0.5, np.ones(len(is_new), bool)
    tasks = []
    for _ in range(options.regions):
        given = np.zeros(len(is_new), int)
        for person in (*leaders, *followers):
            to_share = (given > 0) & not_theirs[person]
            shares = person in followers and to_share.any()
            allowed = to_share & (given == given[to_share].min()) if shares else free
            if not len(choices := np.flatnonzero(allowed & not_theirs[person])):
                continue
            gained = regions.news[choices] * (kind_mix @ worth[person])
            best = ((learnt**-0.5 - (learnt + gained) ** -0.5) @ need).argmax()
            chosen, learnt = choices[best], learnt + gained[best]
            apart = _apart(regions, chosen)
            not_theirs[person] &= apart
            free &= apart
            given[chosen] += 1
            reason = "new tissue" if is_new[chosen] else "second opinion"
            tasks.append(
                Task(
                    slide=looks[regions.look[chosen]].slide,
                    annotator=team[person].name,
                    box=Box(*regions.corners[chosen].tolist()),
                    likely=classes[regions.likely[chosen]],
                    uncertainty=float(regions.uncertainty[chosen]),
                    reason="to measure reliability" if shares else reason,
                )
            )
    return tasks


def _kinds(features: NDArray[np.float32]) -> Indices:
    """(cell,): a few steps of k-means on a sample, which is all that a rough sorting needs."""
    sample = np.random.default_rng(0).permutation(features)[:8000]
    centres, _ = kmeans(sample, sample[:KINDS], thresh=1e-2 * float(sample.std()))
    return np.asarray(vq(features, centres)[0], np.int64)


def _regions(
    looks: Sequence[Look], kind: Indices, trust: Floats, side_um: float
) -> _Regions | None:
    """None if no square is a quarter tissue."""
    rows, kinds = [], kind.max() + 1
    starts = np.cumsum([0, *(len(look.base_xy) for look in looks)])
    for index, (look, start) in enumerate(zip(looks, starts, strict=False)):
        x, y = look.base_xy.T
        block_px = (look.blocks[0][2] - look.blocks[0][0]) ** 2
        for left, top, right, bottom in _squares(look, side_um):
            cells = np.flatnonzero((x >= left) & (x < right) & (y >= top) & (y < bottom))
            seen_px = min((right - left) * (bottom - top), block_px)
            if len(cells) * look.spacing_px**2 < seen_px / 4:
                continue
            drew, belief = look.said[cells] > 0, look.probabilities[cells]
            doubt = look.doubt[cells]
            news = np.where(drew.any(axis=1), SECOND_OPINION * (1 - trust[start + cells]), 1)
            by_kind = np.bincount(kind[start + cells], news * 2 * (doubt + SURE_FLOOR), kinds)
            corners, likely = (left, top, right, bottom), belief.sum(axis=0).argmax()
            rows.append((index, corners, by_kind, drew.mean(axis=0), likely, doubt.mean()))
    return _Regions(*map(np.array, zip(*rows, strict=True))) if rows else None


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


def _apart(regions: _Regions, chosen: int) -> NDArray[np.bool_]:
    """(region,): those that share no more than a sliver with the chosen one."""
    corners = regions.corners
    starts, ends = corners[:, :2], corners[:, 2:]
    common = np.minimum(ends, ends[chosen]) - np.maximum(starts, starts[chosen])
    return np.asarray((common <= 1).any(axis=1) | (regions.look != regions.look[chosen]))
