"""One whitened sparse Gaussian process per class, sharing a kernel and inducing locations."""

import gpytorch
import torch
from linear_operator.utils.cholesky import psd_safe_cholesky

from svgpcr.model.svgp.classifier import GPClassifier
from svgpcr.model.votes import Indices

JITTER = 1e-5
"""Added to the inducing points' correlations, so that coinciding locations do no harm."""
FIRST_KERNEL = (0.7, 8.0)
"""The lengthscale, as a share of the median distance between items, and the variance."""
FIXED_KERNEL = (1.0, 2.5)
"""The same for a kernel that is not learnt."""


class LatentGP(gpytorch.models.ApproximateGP):  # type: ignore[misc]
    """f_k(x) = a(x) · v_k + a residual, where a(x) = L⁻¹ k(Z, x), LLᵀ = k(Z, Z), v_k ~ N(0, I).

    Calling it gives gpytorch's marginals. Training takes the same marginals in two halves,
    `project` and then `mean` and `variance`, because the projection is shared by all classes,
    gives the natural gradient in closed form, and is computed only once when the kernel is fixed.
    """

    def __init__(
        self, locations: torch.Tensor, n_classes: int, lengthscale: float, variance: float
    ) -> None:
        posterior = gpytorch.variational.CholeskyVariationalDistribution(
            len(locations), batch_shape=torch.Size([n_classes])
        )
        super().__init__(gpytorch.variational.VariationalStrategy(self, locations, posterior))
        self.variational_strategy.variational_params_initialized.fill_(1)
        self.posterior = posterior.requires_grad_(False)
        # On a log scale, a step of Adam is the same share of any value.
        positive = gpytorch.constraints.Positive(torch.exp, torch.log)
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.RBFKernel(lengthscale_constraint=positive),
            outputscale_constraint=positive,
        )
        self.to(locations)
        self.precision = posterior.chol_variational_covar.to(torch.float64, copy=True)
        self.kernel.base_kernel.lengthscale = lengthscale
        self.kernel.outputscale = variance

    @property
    def locations(self) -> torch.Tensor:
        locations: torch.Tensor = self.variational_strategy.inducing_points
        return locations

    @property
    def lengthscale(self) -> torch.Tensor:
        return torch.squeeze(self.kernel.base_kernel.lengthscale)

    def forward(self, features: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        zero = features.new_zeros(features.shape[:-1])
        return gpytorch.distributions.MultivariateNormal(zero, self.kernel(features))

    def project(self, features: torch.Tensor) -> torch.Tensor:
        """a(x), as (n, inducing)."""
        correlation: torch.Tensor = self.kernel.base_kernel.forward(features, self.locations)
        return correlation @ self._whitener().to(features.dtype)

    def mean(self, projection: torch.Tensor) -> torch.Tensor:
        """(n, class)."""
        return torch.mm(self.posterior.variational_mean, projection.T).T

    def variance(self, projection: torch.Tensor) -> torch.Tensor:
        """(n, class)."""
        residual = self.kernel.outputscale - projection.square().sum(dim=1)
        factors = self.posterior.chol_variational_covar
        spread = torch.stack([(projection @ factor).square().sum(dim=1) for factor in factors])
        return torch.add(residual.clamp(min=1e-6), spread).T

    def kl_divergence(self) -> float:
        """Σk KL(q(u_k) || p(u_k))."""
        prior = self.variational_strategy.prior_distribution
        return float(torch.distributions.kl_divergence(self.posterior(), prior).sum())

    @torch.no_grad()
    def step_covariance(
        self, projection: torch.Tensor, curvature: torch.Tensor, rate: float
    ) -> None:
        """The natural-gradient step on q(u)'s precision: toward I + Σn curvature_nk a_n a_nᵀ."""
        identity = torch.eye(projection.shape[1], device=projection.device)
        observed = torch.stack([(projection.T * column) @ projection for column in curvature.T])
        self.precision.lerp_(identity + observed.double(), rate)
        # Factorising in reverse order makes the inverse's factor lower triangular.
        upper = psd_safe_cholesky(self.precision.flip(1, 2)).flip(1, 2)
        factor = torch.linalg.solve_triangular(upper, identity.double(), upper=True).mT
        self.posterior.chol_variational_covar.copy_(factor)

    @torch.no_grad()
    def step_mean(self, projection: torch.Tensor, slope: torch.Tensor, rate: float) -> None:
        """The natural-gradient step on q(u)'s mean, given the likelihood's slope (n, class)."""
        mean, factor = self.posterior.variational_mean, self.posterior.chol_variational_covar
        gradient = slope.T @ projection - mean
        mean += rate * (factor @ (factor.mT @ gradient[..., None]))[..., 0]
        # The softmax ignores what all classes share, so the prior's zero is the optimum there.
        mean -= mean.mean(dim=0)

    @torch.no_grad()
    def folded(self) -> GPClassifier:
        """The classes' covariances nearly share their axes, so one rotation serves them all."""
        whitener, dtype = self._whitener(), self.locations.dtype
        factor = self.posterior.chol_variational_covar.double()
        axes = torch.linalg.eigh((factor @ factor.mT).mean(dim=0)).eigenvectors
        return GPClassifier(
            self.locations.detach(),
            self.lengthscale,
            self.kernel.outputscale,
            (whitener @ self.posterior.variational_mean.double().T).to(dtype),
            (whitener @ axes).to(dtype),
            (1 - (axes.T @ factor).square().sum(dim=2)).T.to(dtype),
        )

    def _whitener(self) -> torch.Tensor:
        """Turns correlations with the inducing points into a(x). It needs float64."""
        locations = self.locations.double()
        identity = torch.eye(len(locations), dtype=torch.float64, device=locations.device)
        correlation = self.kernel.base_kernel.forward(locations, locations)
        factor = psd_safe_cholesky(correlation + JITTER * identity)
        inverse: torch.Tensor = torch.linalg.solve_triangular(factor, identity, upper=False)
        return torch.mul(inverse.T, self.kernel.outputscale.sqrt())


def initial_gp(
    features: torch.Tensor,
    order: Indices,
    n_classes: int,
    n_inducing: int,
    kernel: tuple[float, float] = FIRST_KERNEL,
) -> LatentGP:
    """Starts from k-means centres, on the first rows of a random `order`."""
    sample = features[order[: 30 * n_inducing]]
    centres = sample[:n_inducing].clone()
    for _ in range(5):
        members = torch.cdist(centres, sample).argmin(dim=0)
        membership = torch.nn.functional.one_hot(members, len(centres)).T.to(sample.dtype)
        centres = (centres + membership @ sample) / (1 + membership.sum(dim=1, keepdim=True))
    distances = torch.pdist(sample[:256])
    distances = distances[distances > 0]
    median = float(distances.median()) if len(distances) else 1.0
    lengthscale, variance = kernel
    return LatentGP(centres, n_classes, lengthscale * median, variance)
