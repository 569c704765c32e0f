"""Arrays in the temporary folder, so that a map of any size needs little memory."""

import errno
import math
import os
import shutil
import tempfile

import numpy as np
from numpy.typing import NDArray

from svgpcr.errors import OutputError


def disk_zeros(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Their space is taken at once: if it ran out under a write, the system would kill us."""
    size = math.prod(shape)
    try:
        if shutil.disk_usage(tempfile.gettempdir()).free < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with tempfile.TemporaryFile() as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            return np.asarray(np.memmap(file, np.uint8, "w+", shape=shape))
    except OSError as error:
        raise OutputError(
            f"The temporary folder {tempfile.tempdir or ''} cannot take another "
            f"{math.ceil(size / 1e6):,} MB ({error.strerror}). "
            "Free some space, or set TMPDIR to another folder."
        ) from error
