"""Learn tissue maps, and each annotator's reliability, from a crowd's outlines on slides.

Exports are lazy, so that listing options or submitting a job does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svgpcr import errors

if TYPE_CHECKING:
    from svgpcr.api import check, consensus, describe, evaluate, load, measure, predict, train
    from svgpcr.model.estimator import SVGPCR

__version__ = "0.2.0"
__all__ = [
    "SVGPCR",
    "__version__",
    "check",
    "consensus",
    "describe",
    "errors",
    "evaluate",
    "load",
    "measure",
    "predict",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'svgpcr' has no attribute {name!r}")
    module = "svgpcr.model.estimator" if name == "SVGPCR" else "svgpcr.api"
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
