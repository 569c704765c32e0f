"""A fitted Gaussian process, folded into the few matrices that prediction needs."""

from dataclasses import dataclass

import torch

from svgpcr.model.svgp.softmax import expected_softmax

CPU_ROWS = 2048
"""Rows at a time on a processor, so that the intermediate matrices stay in its cache."""
GPU_ROWS = 262_144


@dataclass(frozen=True)
class GPClassifier:
    """With c = exp(−|x − z|² / 2l²) over the inducing locations z, class k's latent value has

    mean = c · mean_weights[:, k],    variance = prior_variance − (c · axes)² · explained[:, k].
    """

    locations: torch.Tensor
    """(inducing, feature)."""
    lengthscale: torch.Tensor
    prior_variance: torch.Tensor
    mean_weights: torch.Tensor
    """(inducing, class)."""
    axes: torch.Tensor
    """(inducing, axis)."""
    explained: torch.Tensor
    """(axis, class): the share of the prior's variance along an axis that training removed."""

    def probabilities(self, features: torch.Tensor) -> torch.Tensor:
        rows = GPU_ROWS if features.is_cuda else CPU_ROWS
        return torch.cat([expected_softmax(*self.latent(part)) for part in features.split(rows)])

    def latent(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The latent mean and variance, each (n, class)."""
        features = features.to(self.locations.dtype)
        sharpness = self.lengthscale**-2
        exponent = torch.addmm(
            -0.5 * sharpness * self.locations.square().sum(dim=1),
            features,
            (sharpness * self.locations).T,
        )
        exponent -= 0.5 * sharpness * torch.linalg.vector_norm(features, dim=1, keepdim=True) ** 2
        # Far from the data the correlation would be denormal, which is very slow to multiply.
        correlation = exponent.clamp_(-30, 0).exp_()
        variance = self.prior_variance - (correlation @ self.axes).square_() @ self.explained
        return correlation @ self.mean_weights, variance.clamp_(min=0)

    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: tensor.cpu().contiguous() for name, tensor in vars(self).items()}
