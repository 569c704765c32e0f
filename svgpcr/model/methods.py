"""Fitting any method by its name, and restoring what it learnt."""

import pkgutil
from collections.abc import Callable, Mapping

import torch

from svgpcr.errors import OptionError
from svgpcr.model import METHODS
from svgpcr.model.baselines.network import Network
from svgpcr.model.interface import Classifier, Fit, Run, TrainingSet
from svgpcr.model.refinement import BASE, OWN, RefinedClassifier, Refinement, part
from svgpcr.model.svgp.classifier import GPClassifier


def fit(
    method: str,
    data: TrainingSet,
    *,
    seed: int = 0,
    paper: bool = False,
    device: torch.device = Run.device,
    on_step: Callable[[float], None] = Run.on_step,
) -> Fit:
    """`paper` keeps the Gaussian processes to the published model and size."""
    if method not in METHODS:
        raise OptionError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    # Imported only now, so that prediction needs neither gpytorch nor scipy.
    fitted: Fit = pkgutil.resolve_name(f"svgpcr.model.{METHODS[method]}")(
        data, Run(seed, device, on_step, paper)
    )
    return fitted


def restore(
    method: str, tensors: Mapping[str, torch.Tensor], device: torch.device, slide: int | None = None
) -> Classifier:
    """The classifier whose `tensors()` these are. A refined one is made for one `slide`."""
    moved = {name: tensor.to(device) for name, tensor in tensors.items()}
    if own := part(moved, OWN):
        return RefinedClassifier(
            restore(method, part(moved, BASE), device), Refinement(**own), slide
        )
    return GPClassifier(**moved) if method.startswith("svgp") else Network.from_tensors(moved)


def needs_views(method: str) -> bool:
    """Whether the method trains on flipped and rotated copies too."""
    return method.startswith("vgg")
