"""Which device to compute on, in which arithmetic, and how a process of our own is set up."""

import ctypes
import os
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

    if run.device == "cpu":
        return torch.device("cpu")
    fault = _gpu_fault()
    if fault and run.device == "cuda":
        raise OptionError(f"--device cuda was asked for, but {fault}. Use --device cpu.")
    return torch.device("cpu" if fault else "cuda")


def _gpu_fault() -> str | None:
    """Why the GPU cannot be used. One that is too old for torch is listed, but fails any work."""
    import torch

    if not torch.cuda.is_available():
        return "torch sees no GPU"
    try:
        ones = torch.ones(1, 1, 3, 3, device="cuda")
        torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot use this GPU ({str(error).splitlines()[0]})"
    return None


def choose_precision(run: RunOptions, device: "torch.device", can_be_int8: bool) -> str:
    """The user's precision, or the fastest one that the hardware does natively."""
    import torch

    has_int8 = can_be_int8 and device.type == "cpu" and torch.cpu.get_capabilities().get("avx2")
    if run.precision == "int8" and not has_int8:
        raise OptionError(
            "int8 needs the shared engine, a CPU with AVX2, and a torch that is known to "
            "have its operators. Use --precision auto."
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

    is_allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_allowed and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def float_dtype(precision: str) -> "torch.dtype":
    """The type of all that is not computed in integers."""
    import torch

    if precision == "int8":
        precision = "bfloat16" if has_bfloat16() else "float32"
    dtype: torch.dtype = getattr(torch, precision)
    return dtype


def tune_process() -> None:
    """Sets the threads and the allocator of a process that runs nothing but svgpcr.

    Call it before torch is imported, which is when torch counts its threads. It would count the
    machine's cores, though a container may be allowed only a few of them.

    glibc hands each large array back to the system, which must then fault in and zero the next.
    A network makes many such arrays for every tile, and that can take as long as its arithmetic.
    """
    if "OMP_NUM_THREADS" not in os.environ and usable_cores() < (os.cpu_count() or 1):
        os.environ["OMP_NUM_THREADS"] = str(usable_cores())
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
