"""The default networks on one core: as svgpcr runs them, in ONNX Runtime, and in OpenVINO.

Needs `pip install onnx onnxruntime openvino`. With `ONEDNN_MAX_CPU_ISA=AVX2` and
`ATEN_CPU_CAPABILITY=avx2`, all but ONNX Runtime keep to AVX2.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
import timm
import torch
from onnxruntime import quantization

from benchmarks.common import print_table
from svgpcr.features.backbones import network_of
from svgpcr.features.backbones.weights import load_weights
from svgpcr.features.spec import CELL_PX, DINO_VIT_SMALL, RESNET18, RESNET_LAYERS
from svgpcr.hardware import has_bfloat16, tune_process


def milliseconds(work: Callable[[], object]) -> float:
    """The least processor time of several runs."""
    times = []
    for _ in range(6):
        start = time.process_time()
        work()
        times.append(1000 * (time.process_time() - start))
    return min(times)


def ours(name: str, layers: tuple[str, ...], side_px: int, precision: str) -> float:
    """Unlike the others, this includes averaging each layer over its cells."""
    weights, cpu = load_weights(name, None), torch.device("cpu")
    network = network_of(weights, frozenset(layers), precision, cpu)
    tiles = torch.randint(256, (1, side_px, side_px, 3), dtype=torch.uint8)
    return milliseconds(lambda: network(tiles, CELL_PX))


def theirs(path: Path, image: np.ndarray) -> list[float]:
    """OpenVINO chooses its own floating-point type, which is bfloat16 where there is one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    settings: dict[str, object] = {"INFERENCE_NUM_THREADS": 1}
    if not has_bfloat16():
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    return [
        milliseconds(lambda: session.run(None, {"image": image})),
        milliseconds(lambda: compiled(image, share_inputs=True, share_outputs=True)),
    ]


def quantised(path: Path, image: np.ndarray, operators: list[str] | None) -> Path:
    class Calibration(quantization.CalibrationDataReader):
        images = iter([{"image": image}])

        def get_next(self) -> Any:
            return next(self.images, None)

    target = path.with_suffix(".int8.onnx")
    quantization.quantize_static(
        path,
        target,
        Calibration(),
        op_types_to_quantize=operators,
        per_channel=operators is None,
        activation_type=quantization.QuantType.QUInt8,
    )
    return target


@torch.no_grad()
def main() -> None:
    tune_process()
    torch.set_num_threads(1)
    resnet = timm.create_model("resnet18", features_only=True, out_indices=range(4))
    vit = timm.create_model("vit_small_patch16_224", depth=9, img_size=320, num_classes=0)
    rows = []
    for name, layers, model, side_px, operators in [
        (RESNET18, RESNET_LAYERS, resnet, 1016, None),
        (DINO_VIT_SMALL, ("block9",), vit, 320, ["MatMul"]),
    ]:
        image = torch.randn(1, 3, side_px, side_px)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "network.onnx")
            torch.onnx.export(model.eval(), (image,), path, input_names=["image"], dynamo=False)
            files = {"float32": path, "int8": quantised(path, image.numpy(), operators)}
            for precision, file in files.items():
                times = ours(name, layers, side_px, precision), *theirs(file, image.numpy())
                rows.append([name, precision, *times])
    print_table("Milliseconds a tile", ["", "", "svgpcr", "ONNX Runtime", "OpenVINO"], rows)


if __name__ == "__main__":
    main()
