"""What a model's training slides looked like, against which each new slide is judged.

This is part of the model file's format. It names no slide, so a published model keeps it. It
shapes no map, so it is not in the model's hash.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from svgpcr.slides.detail import PROFILE_LENGTH
from svgpcr.trained.record import Amount, Count, Frozen, Share

Profile = Annotated[tuple[float, ...], Field(min_length=PROFILE_LENGTH, max_length=PROFILE_LENGTH)]
Covariance = Annotated[
    tuple[Profile, ...], Field(min_length=PROFILE_LENGTH, max_length=PROFILE_LENGTH)
]


class Detail(Frozen):
    """The mean profile (see `svgpcr.slides.detail`) of the slides as they are, and when spoilt."""

    sound: Profile
    soft: Profile
    """Slightly out of focus, which does no harm."""
    blurred: Profile
    doubled: Profile
    """With twice the true pixel size."""
    halved: Profile
    between_slides: Covariance
    within_slides: Covariance

    @model_validator(mode="after")
    def _has_covariances(self) -> Self:
        if np.linalg.eigvalsh([self.between_slides, self.within_slides]).min() < -1e-3:
            raise ValueError("a variance is negative")
        return self


class Baseline(Frozen):
    slides: Count
    detail: Detail | None
    """None where no slide had enough tissue in one piece."""
    mean: tuple[float, ...]
    """(component,): of the training cells' features."""
    deviation: tuple[Annotated[float, Field(gt=0)], ...]
    usual_shift: Amount
    """How far a patient's mean lies from the other patients': the median over slides, of the mean
    square over components, in deviations. It is 0 with one patient."""
    unsure: Share
    """The share of the training cells on which the classifier wavers between two classes."""
