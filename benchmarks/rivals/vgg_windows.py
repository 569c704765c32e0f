"""Float32 VGG16 on 224 px windows at scan resolution. Arguments: SLIDE STEP_PX WINDOWS.

Only reading and the convolutions are timed, and the weights are random, which changes no timing.
"""

import sys
import time

import numpy as np
import openslide
import torch
import torchvision

WINDOW_PX, BATCH = 224, 8

slide, step_px, count = openslide.OpenSlide(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
network = torchvision.models.vgg16().features.eval().to(memory_format=torch.channels_last)
left, top = (side // 4 for side in slide.dimensions)


@torch.no_grad()
def describe(row: int) -> None:
    size = WINDOW_PX + (BATCH - 1) * step_px, WINDOW_PX
    strip = np.array(slide.read_region((left, top + row * step_px), 0, size).convert("RGB"))
    windows = torch.from_numpy(strip).unfold(1, WINDOW_PX, step_px).permute(1, 2, 0, 3) / 255
    network(windows.contiguous(memory_format=torch.channels_last)).mean((2, 3))


describe(0)
start = time.perf_counter()
for row in range(count // BATCH):
    describe(row)
print(count // BATCH * BATCH * step_px**2 / (time.perf_counter() - start) / 1e6)
