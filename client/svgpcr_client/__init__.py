"""svgpcr on a Digital Slide Archive: studies, slides, layers and jobs, through girder-client.

Exports are lazy, so that describing the tasks imports nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svgpcr_client.rest.server import connect
    from svgpcr_client.upload import upload_study

__all__ = ["connect", "upload_study"]
_MODULES = {"connect": "rest.server", "upload_study": "upload"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"svgpcr_client.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'svgpcr_client' has no attribute {name!r}")
