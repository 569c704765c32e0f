"""Each family of backbones against its own library, on the same weights."""

import json

import pytest
import timm
import torch
import torch.nn.functional as F

from svgpcr.errors import WeightsError
from svgpcr.features.backbones import backbone_of, network_of
from svgpcr.features.backbones.weights import load_weights
from svgpcr.features.engines import windows
from svgpcr.features.spec import DINO_VIT_SMALL, RESNET18, VGG16
from tests.features.stand_ins import BUILT_LIKE, SMALL, stirred, timm_stand_in

CPU = torch.device("cpu")


def noise(side_px):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (1, side_px, side_px, 3), generator=generator).byte()


def ours(weights, layers, tiles):
    with torch.no_grad():
        return network_of(weights, frozenset(layers), "float32", CPU)(tiles, 8)


def assert_same(found, expected):
    """`expected` has its channels first."""
    torch.testing.assert_close(found, expected.permute(0, 2, 3, 1), atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_vgg16_computes_what_timms_does():
    pixels, weights = noise(352), load_weights(VGG16, None)
    layers = "conv2_2", "conv4_1", "pool5"
    edge = 128 - backbone_of(weights).halo_px(layers)
    found = ours(weights, layers, pixels[:, edge:-edge, edge:-edge])

    network = timm.create_model("hf-hub:" + VGG16, pretrained=True).features
    image = weights.normalised(pixels)
    assert_same(found["conv2_2"], F.avg_pool2d(network[:9](image), 4)[..., 16:-16, 16:-16])
    assert_same(found["conv4_1"], network[:19](image)[..., 16:-16, 16:-16])
    # Every fourth output of the dilated stage is one of the plain network's.
    assert_same(found["pool5"][:, 1::4, 1::4], network[:31](image)[..., 4:-4, 4:-4])


@torch.no_grad()
@pytest.mark.parametrize("depth", [3, 4])
def test_resnet_computes_what_timms_does_on_a_much_larger_image(depth):
    pixels, weights = noise(456), load_weights(RESNET18, None)
    layers = ("stem", "layer1", "layer2", "layer3")[:depth]
    edge = 188 - backbone_of(weights).halo_px(layers)
    found = ours(weights, layers, pixels[:, edge:-edge, edge:-edge])

    network = timm.create_model("hf-hub:" + RESNET18, pretrained=True, features_only=True).eval()
    outputs = network(weights.normalised(pixels))
    for name, stride, maps in zip(layers, (2, 4, 8, 16), outputs, strict=False):
        core = slice(-(-188 // stride), -(-268 // stride))
        assert_same(found[name], F.avg_pool2d(maps[..., core, core], max(1, 8 // stride)))


@pytest.mark.parametrize(
    "architecture", ["convnext_atto", "efficientnet_b0", "resnet10t", "dla46_c", "mambaout_femto"]
)
def test_other_convolutional_networks_compute_what_timms_do(tmp_path, architecture):
    model, weights = timm_stand_in(tmp_path, architecture)
    backbone, pixels = backbone_of(weights), noise(192)
    found = ours(weights, backbone.usual_layers, pixels)
    outputs = model.forward_intermediates(weights.normalised(pixels), intermediates_only=True)
    expected = next(maps for maps in outputs if maps.shape[2] == 12)[..., 4:-4, 4:-4]
    assert_same(found[backbone.usual_layers[-1]], expected)
    assert found[backbone.usual_layers[0]].shape[1:3] == (8, 8)


def test_a_network_that_joins_its_strides_takes_a_tile_of_any_size(tmp_path):
    _, weights = timm_stand_in(tmp_path, "hrnet_w18_small")
    layer = backbone_of(weights).layers[-1]
    assert ours(weights, [layer.name], noise(144))[layer.name].shape == (1, 1, 1, layer.width)


@pytest.mark.parametrize(
    ("architecture", "stated"),
    [("vit_tiny_r_s16_p8_224", SMALL), ("vit_small_patch16_18x2_224", SMALL), ("halonet_h1", {})],
)
def test_a_network_that_cannot_run_on_tiles_names_the_other_engine(tmp_path, architecture, stated):
    _, weights = timm_stand_in(tmp_path, architecture, stated)
    with pytest.raises(WeightsError, match="--engine windows"):
        backbone_of(weights)


@torch.no_grad()
def test_the_default_transformer_computes_what_timms_does():
    pixels, weights = noise(160), load_weights(DINO_VIT_SMALL, None)
    model = timm.create_model("hf-hub:" + DINO_VIT_SMALL, pretrained=True, dynamic_img_size=True)
    image = weights.normalised(pixels)
    (expected,) = model.eval().get_intermediate_layers(image, [8], reshape=True, norm=True)
    assert_same(ours(weights, ["block9"], pixels)["block9"], expected[..., 2:-2, 2:-2])


def check_tokens(weights, patch_px, tokens_of):
    """On both engines, at 224 px. `tokens_of` gives the class token first and the patches last."""
    side = 224 // patch_px
    pixels = noise(16 * side)
    image = F.interpolate(weights.normalised(pixels), 224, mode="bilinear", antialias=True)
    tokens = tokens_of(image)
    expected = tokens[:, -(side**2) :].mT.unflatten(2, (side, side))[..., 2:-2, 2:-2]
    last = backbone_of(weights).usual_layers[-1]
    assert_same(ours(weights, [last], pixels)[last], expected)
    torch.testing.assert_close(windows._network(weights, torch.float32, CPU)(image), tokens[:, 0])


@pytest.mark.parametrize("name", BUILT_LIKE)
def test_a_model_built_like_a_pathology_one_gives_its_own_tokens(tmp_path, name):
    model, weights = timm_stand_in(tmp_path, *BUILT_LIKE[name])
    check_tokens(weights, model.patch_embed.patch_size[0], model.forward_features)
    assert (weights.mean[0] > 170) == (name == "H-optimus")


@pytest.mark.parametrize(
    ("kind", "patch_px"), [("ViT", 16), ("Dinov2", 14), ("Dinov2WithRegisters", 14)]
)
def test_a_model_for_transformers_gives_its_own_tokens(tmp_path, kind, patch_px):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = getattr(transformers, f"{kind}Config")(patch_size=patch_px, **sizes)
    model = stirred(getattr(transformers, f"{kind}Model")(config))
    model.save_pretrained(tmp_path)
    with pytest.raises(WeightsError, match=r"lacks preprocessor_config\.json"):
        load_weights("stand-in", str(tmp_path))
    statistics = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(statistics))
    weights = load_weights("stand-in", str(tmp_path))
    check_tokens(weights, patch_px, lambda image: model(image).last_hidden_state)
    assert weights.mean.tolist() == [127.5] * 3


@torch.no_grad()
def test_a_published_model_for_transformers_loads_by_name():
    transformers, name = pytest.importorskip("transformers"), "facebook/dinov2-small"
    weights, model = load_weights(name, None), transformers.AutoModel.from_pretrained(name)
    check_tokens(weights, 14, lambda image: model(image).last_hidden_state)


def test_a_weight_that_would_go_unused_is_an_error(tmp_path):
    _, weights = timm_stand_in(tmp_path, "vit_large_patch16_224", SMALL, {"qk_norm": True})
    with pytest.raises(WeightsError, match=r"k_norm\.bias would go unused"):
        ours(weights, ["block2"], noise(224))


def test_a_resnet_with_more_blocks_than_its_name_says_is_an_error(tmp_path):
    timm_stand_in(tmp_path, "resnet18", unstated={"layers": (3, 2, 2, 2)})
    with pytest.raises(WeightsError, match=r"layer1\.2\.bn1\.bias would go unused"):
        backbone_of(load_weights("stand-in", str(tmp_path)))


def test_weights_that_need_unstated_arguments_have_another_hash(tmp_path):
    """So a model that was trained while those weights were dropped is refused."""
    scaled, architecture = {"init_values": 1e-5}, "vit_large_patch16_224"
    torch.manual_seed(0)
    _, stated = timm_stand_in(tmp_path / "stated", architecture, SMALL | scaled)
    torch.manual_seed(0)
    _, unstated = timm_stand_in(tmp_path / "unstated", architecture, SMALL, scaled)
    assert all(torch.equal(stated[name], unstated[name]) for name in stated.tensors)
    assert stated.hash != unstated.hash
