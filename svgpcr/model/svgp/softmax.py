"""The softmax of independent Gaussians, averaged over fixed points so that reruns agree."""

from functools import cache

import torch

POINTS = 32


@cache
def _normal_points(count: int, n_classes: int) -> torch.Tensor:
    """(point, class): quasi-random antithetic pairs, with exactly a unit normal's covariance."""
    pairs = max(count // 2, n_classes)
    uniform = torch.quasirandom.SobolEngine(n_classes, scramble=True, seed=0).draw(pairs)
    normal = torch.special.ndtri(uniform.double().clamp(1e-6, 1 - 1e-6))
    left, _, right = torch.linalg.svd(normal, full_matrices=False)
    whitened = left @ right * pairs**0.5
    return torch.cat([whitened, -whitened])


def latent_points(mean: torch.Tensor, variance: torch.Tensor, count: int = POINTS) -> torch.Tensor:
    """(n, class) to (point, class, n). Items come last, where the softmax vectorises."""
    points = _normal_points(count, mean.shape[1]).to(mean)[..., None]
    return torch.addcmul(mean.T.contiguous(), points, variance.T.contiguous().sqrt())


def expected_softmax(
    mean: torch.Tensor, variance: torch.Tensor, count: int = POINTS
) -> torch.Tensor:
    """E softmax(f), as (n, class)."""
    return latent_points(mean, variance, count).softmax(dim=1).mean(dim=0).T
