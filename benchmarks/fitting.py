"""How fast SVGPCR fits 60,000 items, against stock gpytorch on the authors' schedule."""

from unittest import mock

import gpytorch
import numpy as np
import pandas as pd
import torch
from sklearn.metrics import log_loss

from benchmarks.common import print_table, timed
from svgpcr import SVGPCR
from svgpcr.model.scaling import Scaling
from svgpcr.model.svgp import training
from svgpcr.model.votes import Votes

ITEMS, SHARED, HELD_OUT, ANNOTATORS, CLASSES = 60_000, 4_000, 20_000, 20, 3
AUTHORS_STEPS, TIMED_STEPS = 31_000, 100


def problem(seed=0):
    """Features and true classes, the held-out ones last, and the votes on the others."""
    random = np.random.default_rng(seed)
    truth = random.integers(CLASSES, size=ITEMS + HELD_OUT)
    hidden = random.normal(size=(len(truth), 16)) + 2.2 * np.eye(16)[truth]
    features = hidden @ random.normal(size=(16, 512)) + random.normal(0, 2, (len(truth), 512))
    item = np.r_[np.repeat(np.arange(SHARED), ANNOTATORS), np.arange(SHARED, ITEMS)]
    annotator = np.arange(len(item)) % ANNOTATORS
    guess = random.integers(CLASSES, size=len(item))
    label = np.where(random.random(len(item)) < 0.25, guess, truth[item])
    votes = Votes(item, annotator, label, ITEMS, ANNOTATORS, CLASSES)
    return features.astype(np.float32), truth, votes


class StockGP(gpytorch.models.ApproximateGP):
    """gpytorch's own multi-class model, sharing a kernel and locations as in the paper."""

    def __init__(self, locations):
        posterior = gpytorch.variational.CholeskyVariationalDistribution(
            len(locations), batch_shape=torch.Size([CLASSES])
        )
        strategy = gpytorch.variational.VariationalStrategy(self, locations, posterior)
        super().__init__(strategy)
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())
        self.kernel.base_kernel.lengthscale = float(torch.pdist(locations).median())

    def forward(self, features):
        zero = features.new_zeros(features.shape[:-1])
        return gpytorch.distributions.MultivariateNormal(zero, self.kernel(features))


def stock_seconds_a_step(features, votes):
    """Adam in float64, with 100 inducing points, 100 samples and batches of 1,000.

    The targets are the vote shares: the stock model is spared the crowd's part of the work.
    """
    inputs, shares = torch.tensor(features).double(), torch.tensor(votes.shares())
    model = StockGP(inputs[:100].clone()).double()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def steps(count):
        for _ in range(count):
            batch = torch.randint(ITEMS, (1000,))
            latent = model(inputs[batch])
            samples = torch.distributions.Normal(latent.mean.T, latent.stddev.T).rsample((100,))
            likelihood = (samples.log_softmax(-1).mean(0) * shares[batch]).sum() * ITEMS / 1000
            optimizer.zero_grad()
            (model.variational_strategy.kl_divergence().sum() - likelihood).backward()
            optimizer.step()

    steps(5)
    return timed(lambda: steps(TIMED_STEPS))[1] / TIMED_STEPS


def main():
    features, truth, votes = problem()
    table = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": votes.label})
    scaled = Scaling.fit(features[:ITEMS])(features)
    stock_s = stock_seconds_a_step(scaled[:ITEMS], votes) * AUTHORS_STEPS

    def row(name, steps, seconds, proba):
        accuracy = float(np.mean(proba.argmax(axis=1) == truth[ITEMS:]))
        loss = f"{log_loss(truth[ITEMS:], proba):.4f}"
        return name, steps, seconds, stock_s / seconds, accuracy, loss

    def fitted(name, **settings):
        model, seconds = timed(lambda: SVGPCR(**settings).fit(features[:ITEMS], table))
        return row(name, len(model.curve_), seconds, model.predict_proba(features[ITEMS:]))

    rows = [fitted("`SVGPCR().fit`"), fitted("`SVGPCR(paper=True).fit`", paper=True)]
    steps = 10 * training.KERNEL_STEPS
    with mock.patch.multiple(training, KERNEL_STEPS=steps, TOLERANCE=-np.inf):
        rows.append(fitted("The same with ten times the steps", paper=True))
    print_table(
        f"Fitting 60,000 items of 512 features, on {torch.get_num_threads()} threads",
        ["Fit", "Steps", "Seconds", "Times as fast", "Held-out accuracy", "Held-out log loss"],
        [
            ("Stock gpytorch, scaled from 100 steps", AUTHORS_STEPS, stock_s, 1, "", ""),
            *rows,
        ],
    )


if __name__ == "__main__":
    main()
