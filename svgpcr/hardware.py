"""Which device to compute on, and in which arithmetic."""

import ctypes
import platform
from functools import cache
from typing import TYPE_CHECKING

from svgpcr.errors import OptionError
from svgpcr.options import RunOptions

if TYPE_CHECKING:
    import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@cache
def usable_cores() -> int:
    """The cores left by affinity and by a container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


def choose_device(run: RunOptions) -> "torch.device":
    import torch

    has_gpu = run.device != "cpu" and torch.cuda.is_available()
    if run.device == "cuda" and not has_gpu:
        raise OptionError("--device cuda was asked for, but torch sees no GPU. Use --device cpu.")
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    _keep_freed_memory()
    return torch.device("cuda" if has_gpu else "cpu")


def choose_precision(run: RunOptions, device: "torch.device", can_be_int8: bool) -> str:
    """The user's precision, or the fastest one that the hardware does natively."""
    import torch

    # Without VNNI, products of 8-bit numbers saturate, and the features would be wrong.
    has_int8 = can_be_int8 and device.type == "cpu" and torch.cpu._is_vnni_supported()
    if run.precision == "int8" and not has_int8:
        raise OptionError(
            "int8 needs the shared engine, on a CPU with AVX-512 VNNI. Use --precision auto."
        )
    if run.precision != "auto":
        return run.precision
    if device.type == "cuda":
        return "float16"
    if has_int8:
        return "int8"
    return "bfloat16" if has_bfloat16() else "float32"


def has_bfloat16() -> bool:
    import torch

    return bool(torch.cpu._is_avx512_bf16_supported())


def _keep_freed_memory() -> None:
    """glibc hands each large array back to the system, which must then fault in and zero the next.

    A network makes many such arrays for every tile, and that can take as long as its arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
