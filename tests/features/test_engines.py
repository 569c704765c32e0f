import numpy as np
import pytest
import shapely
import timm
import torch
import torch.nn.functional as F

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.vgg import float_trunk, read_layers
from svgpcr.features.backbones.weights import find_weights, load_weights
from svgpcr.features.engines.engine import turned, turned_back
from svgpcr.maps.dice import dice, shapes_of
from svgpcr.options import VGG16, PredictOptions
from svgpcr.simulate.study import write_drawing
from svgpcr.trained.model import load_model
from tests.maps.helpers import mapped, save, texture

HALVES = {"tumor": shapely.box(0, 0, 408, 408), "stroma": shapely.box(408, 0, 816, 408)}
RESNET = "timm/resnet18.a1_in1k"
TRANSFORMER = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"


@torch.no_grad()
def test_the_trunk_computes_what_timms_vgg16_does():
    pixels = torch.randint(256, (352, 352, 3), generator=torch.Generator().manual_seed(0)).byte()
    weights = load_weights(VGG16, None)
    layers = read_layers(weights, ["pool5"])
    trunk = float_trunk(layers, weights.mean, torch.float32, torch.device("cpu"))
    edge = 128 - trunk.halo_px
    ours = trunk.cell_means(pixels[edge:-edge, edge:-edge], ["conv2_2", "conv4_1", "pool5"])

    network = timm.create_model("hf-hub:" + VGG16, pretrained=True).features
    image = ((pixels - weights.mean) / weights.deviation).permute(2, 0, 1)[None]

    def theirs(depth):
        return network[:depth](image)

    for name, maps in ("conv2_2", F.avg_pool2d(theirs(9), 4)), ("conv4_1", theirs(19)):
        expected = maps[0, :, 16:-16, 16:-16].permute(1, 2, 0)
        torch.testing.assert_close(ours[name], expected, atol=1e-3, rtol=1e-3)
    # Every fourth output of the dilated stage is one of the plain network's.
    expected = theirs(31)[0, :, 4:-4, 4:-4].permute(1, 2, 0)
    torch.testing.assert_close(ours["pool5"][1::4, 1::4], expected, atol=1e-3, rtol=1e-3)


def test_the_eight_views_differ_and_turn_back():
    image = torch.arange(18).reshape(3, 3, 2)
    views = [turned(image, view) for view in range(8)]
    assert len({tuple(each.flatten().tolist()) for each in views}) == 8
    assert all(torch.equal(turned_back(each, view), image) for view, each in enumerate(views))


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """A study of one slide, tumor on the left and stroma on the right, and its mirror image."""
    folder = tmp_path_factory.mktemp("halves")
    pixels = np.hstack([texture(name, (408, 408)) for name in HALVES])
    (folder / "study").mkdir()
    save(folder / "study" / "slide.tiff", pixels)
    write_drawing(folder / "study", "careful", "slide", HALVES)
    return folder / "study", save(folder / "mirrored.tiff", pixels[:, ::-1])


@pytest.mark.parametrize(
    ("flags", "overlap"),
    [
        (["--recipe", "paper"], 0.95),
        (["--recipe", "paper", "--engine", "windows"], 0.55),
        (["--engine", "windows", "--backbone", RESNET], 0.7),
        (["--engine", "windows", "--backbone", TRANSFORMER], 0.7),
        (["--stain", "macenko"], 0.95),
    ],
)
def test_each_way_to_describe_tissue_learns_it(svgpcr, halves, tmp_path, flags, overlap):
    study, mirrored = halves
    svgpcr("train", study, "-o", tmp_path / "model", *flags)
    tissue_map = mapped(tmp_path / "model", mirrored, options=PredictOptions(overlap=overlap))
    assert tissue_map.cell_grid.cell_px <= 224 * (1 - overlap)
    truth = {"tumor": HALVES["stroma"], "stroma": HALVES["tumor"]}
    assert min(dice(shapes_of(tissue_map), truth).values()) > 0.85


def test_the_shared_engine_names_the_fix_for_another_backbone(svgpcr, small_study, tmp_path):
    result = svgpcr(
        "train", small_study.folder, "-o", tmp_path / "m", "--backbone", RESNET, status=1
    )
    assert "--engine windows" in result.stderr


def test_weights_come_from_a_folder_but_only_the_right_ones(small_model, small_study):
    right = mapped(small_model, small_study.held_out, weights=str(find_weights(VGG16)))
    assert right.model_hash == load_model(small_model).hash
    assert all(right.areas_mm2.values())
    with pytest.raises(WeightsError, match="not those of timm/vgg16"):
        mapped(small_model, small_study.held_out, weights=str(find_weights(RESNET)))


def test_with_no_network_present_weights_work_and_absent_ones_are_an_error(monkeypatch, tmp_path):
    find_weights(VGG16)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "features.0.weight" in load_weights(VGG16, None).tensors
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WeightsError, match="--weights"):
        load_weights(VGG16, None)
    with pytest.raises(WeightsError, match="does not hold"):
        load_weights(VGG16, str(tmp_path))
