"""The dense networks that the rival methods train, and their one training loop."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from svgpcr.model.adam import Adam
from svgpcr.model.interface import Run, TrainingSet
from svgpcr.model.votes import Indices

BATCH_SIZE = 256
DROPOUT = 0.5
RATE = 0.05
ROUNDS = 20
STEPS_A_ROUND = (15, 75)
"""A round is an epoch, within these bounds."""

Loss = Callable[[torch.Tensor, Indices], torch.Tensor]
"""Takes a batch's logits (n, class) and its items (n,)."""


@dataclass(frozen=True)
class Network:
    """Linear layers with ReLUs between. With one layer it is logistic regression."""

    weights: Sequence[torch.Tensor]
    biases: Sequence[torch.Tensor]

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, torch.Tensor]) -> "Network":
        layers = range(len(tensors) // 2)
        return cls(
            [tensors[f"weight{layer}"].float() for layer in layers],
            [tensors[f"bias{layer}"].float() for layer in layers],
        )

    def logits(
        self, features: torch.Tensor, dropout: torch.Generator | None = None
    ) -> torch.Tensor:
        hidden = F.linear(features, self.weights[0], self.biases[0])
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            if dropout is not None:
                kept = torch.rand(hidden.shape, generator=dropout, device=hidden.device) > DROPOUT
                hidden = hidden * kept / (1 - DROPOUT)
            hidden = F.linear(hidden.relu(), weight, bias)
        return hidden

    @torch.no_grad()
    def probabilities(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.logits(part.float()) for part in features.split(16384)]).softmax(1)

    def tensors(self) -> dict[str, torch.Tensor]:
        """In float16, which halves the model file."""
        named = {f"weight{layer}": weight for layer, weight in enumerate(self.weights)}
        named |= {f"bias{layer}": bias for layer, bias in enumerate(self.biases)}
        return {name: tensor.detach().cpu().half() for name, tensor in named.items()}


class Trainer:
    """Trains a network round by round, so that a method can update its targets in between."""

    def __init__(
        self,
        data: TrainingSet,
        hidden: Sequence[int],
        run: Run,
        penalty: float,
        extra_rates: Sequence[tuple[torch.Tensor, float]] = (),
    ) -> None:
        self._run = run
        self._random = np.random.default_rng(run.seed)
        self._dropout = torch.Generator(run.device).manual_seed(run.seed)
        views = [data.features, *(() if data.views is None else data.views)]
        # One scale for all columns lets one learning rate serve, and keeps their relative sizes.
        self._scale = float(data.features.std()) or 1.0
        self._views = run.tensor(np.stack(views)) / self._scale
        widths = [data.features.shape[1], *hidden, data.votes.n_classes]
        shapes = list(zip(widths[1:], widths, strict=False))
        self._network = Network(
            [run.tensor(self._random.normal(0, (3 * shape[1]) ** -0.5, shape)) for shape in shapes],
            [run.tensor(np.zeros(width)) for width in widths[1:]],
        )
        self._steps = int(np.clip(math.ceil(len(data.features) / BATCH_SIZE), *STEPS_A_ROUND))
        # Adam moves every weight at one pace, so a layer with many inputs needs a lower one.
        rates = [(weight, RATE / weight.shape[1] ** 0.5) for weight in self._network.weights]
        rates += [(bias, RATE / 4) for bias in self._network.biases]
        self._adam = Adam([*rates, *extra_rates], ROUNDS * self._steps)
        self._penalty = penalty
        self.curve: list[float] = []

    def rounds(self) -> Iterator[int]:
        for index in range(ROUNDS):
            yield index
            self._run.on_step((index + 1) / ROUNDS)

    def train_round(self, loss: Loss) -> None:
        n_views, n_items, _ = self._views.shape
        total = torch.zeros((), device=self._run.device)
        for _ in range(self._steps):
            items = self._random.choice(n_items, min(BATCH_SIZE, n_items), replace=False)
            features = self._views[self._random.integers(n_views, size=len(items)), items]
            value = loss(self._network.logits(features, self._dropout), items)
            size = sum(weight.square().sum() for weight in self._network.weights)
            self._adam.descend(value + self._penalty * size)
            total += value.detach()
        self.curve.append(-float(total) / self._steps)

    def probabilities(self) -> torch.Tensor:
        """Of the training items, as (item, class)."""
        return self._network.probabilities(self._views[0])

    def classifier(self) -> Network:
        """The network on unscaled features, rounded as it will be stored."""
        first, *rest = self._network.weights
        stored = Network([first / self._scale, *rest], self._network.biases).tensors()
        return Network.from_tensors({name: stored[name].to(self._run.device) for name in stored})


def cross_entropy_with(targets: torch.Tensor) -> Loss:
    """The loss against each item's class probabilities (item, class)."""
    return lambda logits, items: F.cross_entropy(logits, targets[items])
