"""Signs, at the end of training, that the model is not what its users meant it to be."""

from collections.abc import Iterator

import numpy as np
import torch

from svgpcr.sampling.cells import CellSample
from svgpcr.study.survey import Survey
from svgpcr.trained.head import Head
from svgpcr.trained.model import TissueModel

MOST = 0.5


def self_check(survey: Survey, sample: CellSample, model: TissueModel) -> Iterator[str]:
    """Warnings: of people who drew on glass, and of classes that the map contradicts."""
    yield from _on_glass(survey, sample)
    data = sample.data
    mapped = Head(model).balanced(torch.from_numpy(data.features)).argmax(dim=1).numpy()
    under = np.eye(len(model.classes))[mapped] * data.weight[:, None]
    for label, counts in enumerate(data.votes.confusion_counts(under).sum(axis=0)):
        if counts[label] < MOST * counts.sum():
            rival = np.where(np.arange(len(counts)) == label, 0, counts).argmax()
            yield (
                f"The model maps {1 - counts[label] / counts.sum():.0%} of what was drawn as "
                f"{model.classes[label]!r} as something else, mostly as {model.classes[rival]!r}. "
                "People may mean different things by that name, or the two may look alike. "
                "Read the report, and look at a map before you rely on it."
            )


def _on_glass(survey: Survey, sample: CellSample) -> Iterator[str]:
    for name, share in zip(survey.annotators, sample.coverage.on_glass, strict=True):
        if share > MOST:
            yield (
                f"{share:.0%} of what {name} drew lies on glass, and is not learnt from. Check "
                "that those drawings belong to these slides, and were saved at their full size."
            )
