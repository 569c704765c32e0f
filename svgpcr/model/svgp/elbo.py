"""The evidence lower bound that SVGPCR climbs, term by term.

    ELBO = Σn Σk q(z_n=k) [ E log softmax_k(f_n) + Σa E log r^a[y_n^a, k] ] + H(q(Z))
           − Σk KL(q(u_k) || p(u_k)) − Σa Σk KL(Dir(α̃^a[:, k]) || Dir(α^a[:, k]))

z_n is item n's true class, f_n its latent values, y_n^a annotator a's vote, r^a her confusion
matrix, and u_k class k's inducing points.
"""

from dataclasses import dataclass

import torch

from svgpcr.model.svgp.softmax import POINTS, latent_points

ROWS = 4096
"""Items at a time, which bounds the memory that the points take."""


@dataclass(frozen=True)
class ItemTerms:
    """The ELBO's sums over items, and their derivatives for the natural gradient."""

    expected_log_likelihood: torch.Tensor
    crowd_term: float
    entropy: float
    slope: torch.Tensor
    """∂/∂mean, as (item, class)."""
    curvature: torch.Tensor
    """−2 ∂/∂variance, as (item, class). Price's theorem gives it a form that is never negative."""

    def elbo(self, kl_inducing: float, kl_reliability: float) -> float:
        items = self.expected_log_likelihood.item() + self.crowd_term + self.entropy
        return items - kl_inducing - kl_reliability


def true_label_posterior(mean: torch.Tensor, evidence: torch.Tensor) -> torch.Tensor:
    """The exact update q(z_n) = softmax(μ_n + Σa E log r^a[y_n^a]), as (item, class)."""
    logits = (mean.detach() + evidence).T.contiguous()
    # The floor keeps denormal numbers, which are slow, out of all that follows.
    return (logits - logits.amax(dim=0)).clamp(min=-40).softmax(dim=0).T


def item_terms(
    mean: torch.Tensor,
    variance: torch.Tensor,
    truth: torch.Tensor,
    evidence: torch.Tensor,
    weight: torch.Tensor,
    points: int = POINTS,
) -> ItemTerms:
    """`truth` is q(z), `evidence` is Σa E log r, and all are (item, class) but `weight` (item,)."""
    parts = zip(mean.split(ROWS), variance.split(ROWS), strict=True)
    moments = zip(*(_softmax_moments(*part, points) for part in parts), strict=True)
    log_proba, proba, square = (torch.cat(moment, dim=1).T for moment in moments)
    mass = truth * weight[:, None]
    return ItemTerms(
        expected_log_likelihood=(mass * log_proba).sum(),
        crowd_term=float((mass * evidence).sum()),
        entropy=-float(torch.xlogy(mass, truth).sum()),
        slope=mass - weight[:, None] * proba,
        curvature=weight[:, None] * (proba - square),
    )


def _softmax_moments(
    mean: torch.Tensor, variance: torch.Tensor, points: int
) -> tuple[torch.Tensor, ...]:
    """E log p, E p and E p² for p = softmax(f), each (class, item)."""
    log_proba = latent_points(mean, variance, points).log_softmax(dim=1)
    proba = log_proba.detach().clamp(min=-20).exp()
    return log_proba.mean(dim=0), proba.mean(dim=0), proba.square().mean(dim=0)
