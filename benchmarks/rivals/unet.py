"""A U-Net on an ImageNet ResNet-18, fine-tuned whole, with flips, turns and colour jitter."""

from collections.abc import Callable, Sequence

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from svgpcr.features.engines.views import to_view
from svgpcr.features.spec import RESNET18
from svgpcr.hardware import has_bfloat16

MPP = 0.8
STEPS, BATCH, CROP_PX = 300, 8, 128
DECODER_WIDTHS = 128, 64, 32


class UNet(nn.Module):
    """Decodes to a quarter of the input's size, and interpolates the rest of the way."""

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            f"hf-hub:{RESNET18}", pretrained=True, features_only=True, out_indices=(1, 2, 3, 4)
        )
        *skips, width = self.encoder.feature_info.channels()
        self.decoder = nn.ModuleList()
        for skip, out in zip(skips[::-1], DECODER_WIDTHS, strict=True):
            convolution = nn.Conv2d(width + skip, out, 3, padding=1, bias=False)
            self.decoder.append(nn.Sequential(convolution, nn.BatchNorm2d(out), nn.ReLU()))
            width = out
        self.head = nn.Conv2d(width, n_classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        """(image, class, row, column) from (image, row, column, RGB) of 0 to 255."""
        with torch.autocast("cpu", enabled=has_bfloat16()):
            *skips, maps = self.encoder(((images - 115) / 58).permute(0, 3, 1, 2))
            for skip, block in zip(skips[::-1], self.decoder, strict=True):
                maps = block(torch.cat([F.interpolate(maps, skip.shape[2:]), skip], dim=1))
            logits = self.head(maps)
        return F.interpolate(logits.float(), images.shape[1:3], mode="bilinear")


def train(
    images: Sequence[np.ndarray], labels: Sequence[np.ndarray]
) -> Callable[[np.ndarray], np.ndarray]:
    """Labels count from 1, and are 0 where nothing is drawn. Gives image to probabilities."""
    torch.manual_seed(0)
    rng, half = np.random.default_rng(0), CROP_PX // 2
    padded = [
        (
            torch.from_numpy(np.pad(image, [(half, half), (half, half), (0, 0)], "symmetric")),
            torch.from_numpy(np.pad(drawn, half)).long() - 1,
        )
        for image, drawn in zip(images, labels, strict=True)
    ]
    places = np.concatenate(
        [np.insert(np.argwhere(drawn), 0, index, axis=1) for index, drawn in enumerate(labels)]
    )
    counts = np.bincount(np.concatenate([drawn.ravel() for drawn in labels]))[1:]
    weights = torch.tensor(counts.clip(1) ** -0.5).float()

    def crop() -> list[Tensor]:
        index, row, column = places[rng.integers(len(places))]
        view = int(rng.integers(8))
        window = np.s_[row : row + CROP_PX, column : column + CROP_PX]
        return [to_view(each[window], view) for each in padded[index]]

    network = UNet(len(counts)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, STEPS, pct_start=0.1)
    for _ in range(STEPS):
        pixels, truth = map(torch.stack, zip(*(crop() for _ in range(BATCH)), strict=True))
        gamma = torch.exp(0.2 * torch.randn(BATCH, 1, 1, 1) + 0.1 * torch.randn(BATCH, 1, 1, 3))
        logits = network(255 * (pixels / 255) ** gamma)
        optimiser.zero_grad()
        F.cross_entropy(logits, truth, weights, ignore_index=-1).backward()
        optimiser.step()
        schedule.step()
    network.eval().requires_grad_(False)
    return lambda image: (
        network(torch.from_numpy(image)[None].float())[0].softmax(0).permute(1, 2, 0).numpy()
    )
