"""Learn tissue maps, and each annotator's reliability, from a crowd's outlines on slides.

Exports are lazy, so that listing options or submitting a job does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svgpcr.model.estimator import SVGPCR

__version__ = "0.2.0"
__all__ = ["SVGPCR", "__version__"]


def __getattr__(name: str) -> Any:
    if name == "SVGPCR":
        return import_module("svgpcr.model.estimator").SVGPCR
    raise AttributeError(f"module 'svgpcr' has no attribute {name!r}")
