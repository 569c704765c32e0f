"""TIAToolbox's semantic segmentor, set up as its BCSS model but with random weights.

Argument: a SLIDE of tissue at 0.25 µm/px. Its side is a whole number of the model's strides.
"""

import sys
import tempfile
import time
from pathlib import Path

from tiatoolbox.models import IOSegmentorConfig, SemanticSegmentor
from tiatoolbox.models.architecture.unet import UNetModel
from tiatoolbox.wsicore import WSIReader

SCALE = {"units": "baseline", "resolution": 1.0}

width, height = WSIReader.open(sys.argv[1]).info.slide_dimensions
segmentor = SemanticSegmentor(
    UNetModel(3, 5, encoder="resnet50", decoder_block=[3, 3]), batch_size=1, verbose=False
)
settings = IOSegmentorConfig(
    input_resolutions=[SCALE],
    output_resolutions=[SCALE],
    patch_input_shape=[1024, 1024],
    patch_output_shape=[512, 512],
    stride_shape=[450, 450],
    save_resolution=SCALE,
)
with tempfile.TemporaryDirectory() as scratch:
    start = time.perf_counter()
    segmentor.run(
        [Path(sys.argv[1])],
        ioconfig=settings,
        patch_mode=False,
        save_dir=Path(scratch, "out"),
        output_type="zarr",
        auto_get_mask=False,
    )
    print(width * height / (time.perf_counter() - start) / 1e6)
