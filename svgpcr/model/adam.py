"""Adam with a cosine decay. torch.optim is not used: its first call takes 1.4 s of imports."""

import math
from collections.abc import Sequence

import torch

MOMENTUM, MEMORY = 0.85, 0.99


class Adam:
    def __init__(self, rates: Sequence[tuple[torch.Tensor, float]], n_steps: int) -> None:
        """`rates` pairs each parameter with its first learning rate."""
        self._state = [
            (value.requires_grad_(), rate, torch.zeros_like(value), torch.zeros_like(value))
            for value, rate in rates
        ]
        self._n_steps, self._step = n_steps, 0

    def descend(self, loss: torch.Tensor) -> None:
        values = [value for value, *_ in self._state]
        gradients = torch.autograd.grad(loss, values, materialize_grads=True)
        decay = (1 + math.cos(math.pi * self._step / self._n_steps)) / 2
        self._step += 1
        unbiased = math.sqrt(1 - MEMORY**self._step) / (1 - MOMENTUM**self._step)
        for (value, rate, mean, square), gradient in zip(self._state, gradients, strict=True):
            mean.lerp_(gradient, 1 - MOMENTUM)
            square.lerp_(gradient * gradient, 1 - MEMORY)
            value.data.addcdiv_(mean, square.sqrt().add_(1e-8), value=-rate * decay * unbiased)
