import shutil

import numpy as np
import pytest
import safetensors.torch
import shapely
import torch

from svgpcr.features.engines.views import from_view, to_view
from svgpcr.features.extractor import Extractor, feature_spec
from svgpcr.features.pca import fit_projection
from svgpcr.features.spec import CELL_PX, DINO_VIT_SMALL, RESNET18
from svgpcr.grid import Box
from svgpcr.maps.dice import dice, shapes_of
from svgpcr.options import PredictOptions, RunOptions, TrainOptions
from svgpcr.simulate.study import write_drawing
from svgpcr.slides.local import LocalSlide
from tests.features.stand_ins import SMALL, timm_stand_in
from tests.maps.helpers import NoCache, mapped, save, texture

HALVES = {"tumor": shapely.box(0, 0, 408, 408), "stroma": shapely.box(408, 0, 816, 408)}


def test_the_eight_views_differ_and_turn_back():
    image = torch.arange(18).reshape(3, 3, 2)
    views = [to_view(image, view) for view in range(8)]
    assert len({tuple(each.flatten().tolist()) for each in views}) == 8
    assert all(torch.equal(from_view(each, view), image) for view, each in enumerate(views))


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
        (["--engine", "windows", "--backbone", RESNET18], 0.7),
        (["--engine", "windows", "--backbone", DINO_VIT_SMALL], 0.7),
        (["--recipe", "fast"], 0.95),
        (["--backbone", DINO_VIT_SMALL], 0.95),
        (["--backbone", "timm/resnet50.a1_in1k"], 0.95),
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


@torch.no_grad()
@pytest.mark.parametrize("recipe", ["fine", "fast"])
def test_a_cell_is_described_alike_in_training_and_in_any_block(small_study, recipe):
    slide, run = LocalSlide(small_study.held_out), RunOptions(device="cpu", precision="float32")
    spec = feature_spec([slide], TrainOptions(recipe=recipe), run)
    extractor = Extractor(spec, run, NoCache())
    prepared, cells = extractor.prepare(slide), Box(0, 0, 96, 96)
    tissue = prepared.has_tissue(prepared.grid(CELL_PX), cells)
    features = extractor.engine.sparse(prepared, cells, tissue, 0)
    projection = fit_projection(features, features[:0], spec)
    expected = torch.zeros(96, 96, len(projection.shift))
    expected[tissue] = projection(features)
    for block in Box(0, 0, 17, 96), Box(37, 55, 38, 56), Box(45, 51, 96, 77):
        engine = Extractor(spec, run, NoCache()).engine
        found, inside = engine.dense(prepared, block, CELL_PX, projection), block.within(cells)
        on_tissue = torch.from_numpy(tissue[inside])
        assert on_tissue.any()
        torch.testing.assert_close(found[on_tissue], expected[inside][on_tissue], atol=0.01, rtol=0)


def test_a_network_of_one_input_size_names_the_engine_for_it(svgpcr, small_study, tmp_path):
    small = {"embed_dim": 12, "depths": [1, 1], "num_heads": [1, 1]}
    timm_stand_in(tmp_path / "swin", "swin_tiny_patch4_window7_224", small)
    flags = "-o", tmp_path / "model", "--weights", tmp_path / "swin"
    assert "--engine windows" in svgpcr("train", small_study.folder, *flags, status=1).stderr


@pytest.mark.parametrize("engine", ["shared", "windows"])
def test_a_network_that_overflows_float16_gives_an_error_not_a_map(
    svgpcr, halves, tmp_path, engine
):
    (study, mirrored), folder, model = halves, tmp_path / "vit", tmp_path / "model"
    network, _ = timm_stand_in(tmp_path / "sound", "vit_tiny_patch16_224", SMALL)
    network.patch_embed.proj.weight *= 1e6
    shutil.copytree(tmp_path / "sound", folder)
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    train = "train", study, "-o", model, "--engine", engine
    predict = "predict", model, mirrored, "-o", tmp_path / "maps", "--overlap", 0.5
    svgpcr(*train, "--weights", folder, "--precision", "bfloat16")
    for command in predict, train:
        result = svgpcr(*command, "--weights", folder, "--precision", "float16", status=1)
        assert "--precision bfloat16" in result.stderr
