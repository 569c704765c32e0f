"""Every method of the paper, by name, behind one pair of functions."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch

from svgpcr.errors import OptionError, StudyError
from svgpcr.model.baselines.network import Network
from svgpcr.model.interface import Classifier, Fit, Run, TrainingSet, to_array
from svgpcr.model.svgp.classifier import GPClassifier
from svgpcr.model.votes import Votes
from svgpcr.options import METHODS


def fit(
    method: str,
    data: TrainingSet,
    *,
    seed: int = 0,
    paper: bool = False,
    device: torch.device = Run.device,
    on_step: Callable[[float], None] = Run.on_step,
) -> Fit:
    """`paper` keeps the Gaussian processes to the published bound, prior and size."""
    # Imported here, so that prediction needs neither gpytorch nor scipy.
    from svgpcr.model.baselines import crowd_layer, dense_head, em
    from svgpcr.model.svgp import training

    if method not in METHODS:
        raise OptionError(f"There is no method {method!r}; choose from {', '.join(METHODS)}.")
    run = Run(seed, device, on_step)
    settings = training.PAPER if paper else training.DEFAULT
    learners: dict[str, Callable[[TrainingSet], Fit]] = {
        "svgpcr": lambda data: training.fit_svgpcr(data, run, settings),
        "svgp": lambda data: training.fit_svgpcr(data, run, settings),
        "vgg": lambda data: dense_head.fit_dense_head(data, run),
        "aggnet": lambda data: em.fit_aggnet(data, run),
        "raykar": lambda data: em.fit_raykar(data, run),
        "cl": lambda data: crowd_layer.fit_crowd_layer(data, run, variant),
    }
    family, _, variant = method.partition("-")
    if variant == "mv":
        return _fit_to_majority(learners[family], data, data.votes, run)
    if variant == "gold":
        gold = data.votes.where(data.expert[data.votes.annotator])
        if not len(gold.item):
            raise StudyError(f"{method} learns from experts' drawings; name one with --expert.")
        return _fit_to_majority(learners[family], data, gold, run)
    return learners[family](data)


def restore(method: str, tensors: Mapping[str, torch.Tensor], device: torch.device) -> Classifier:
    """The classifier whose `tensors()` these are."""
    moved = {name: tensor.to(device) for name, tensor in tensors.items()}
    return GPClassifier(**moved) if method.startswith("svgp") else Network.from_tensors(moved)


def needs_views(method: str) -> bool:
    """Whether the method trains on flipped and rotated copies too."""
    return method.startswith("vgg")


def _fit_to_majority(
    learn: Callable[[TrainingSet], Fit], data: TrainingSet, votes: Votes, run: Run
) -> Fit:
    """Learns from the majority of `votes` as from one faultless person, then rates everyone."""
    from svgpcr.model.reliability import mean_reliability

    items = np.unique(votes.item)
    labels = votes.majority(run.seed)[items]
    fitted = learn(data.on(items).taught_by(labels))
    unvoted = np.setdiff1d(np.arange(votes.n_items), items)
    truth = np.zeros((votes.n_items, votes.n_classes))
    truth[items, labels] = 1
    truth[unvoted] = to_array(fitted.classifier.probabilities(run.tensor(data.features[unvoted])))
    return replace(fitted, reliability=mean_reliability(data, truth), true_label_proba=truth)
