import os
import shutil

import pytest
import torch
from huggingface_hub.errors import GatedRepoError

from svgpcr.errors import WeightsError
from svgpcr.features.backbones.hub import find_weights
from svgpcr.features.backbones.weights import load_weights
from svgpcr.features.spec import DINO_VIT_SMALL, RESNET18, VGG16
from svgpcr.trained.model import load_model
from tests.maps.helpers import agreement, mapped


def test_weights_come_from_a_folder_but_only_the_right_ones(small_model, small_study, tmp_path):
    (tmp_path / "resnet18.tv_in1k").symlink_to(find_weights(RESNET18))
    with pytest.raises(WeightsError, match=r"does not hold the weights of timm/vit_small"):
        mapped(small_model, small_study.held_out, weights=str(tmp_path))
    (tmp_path / "vit_small_patch16_224.dino").symlink_to(find_weights(DINO_VIT_SMALL))
    from_folder = mapped(small_model, small_study.held_out, weights=str(tmp_path))
    assert agreement(from_folder.labels, mapped(small_model, small_study.held_out).labels) == 1
    with pytest.raises(WeightsError, match="not those of timm/vit_small"):
        mapped(small_model, small_study.held_out, weights=str(find_weights(RESNET18)))


def test_a_folder_of_one_network_is_the_backbone(svgpcr, small_study, tmp_path):
    svgpcr("train", small_study.folder, "-o", tmp_path / "model", "--weights", find_weights(VGG16))
    assert [each.name for each in load_model(tmp_path / "model").features.backbones] == [VGG16]


def test_with_no_network_present_weights_work_and_absent_ones_are_an_error(monkeypatch, tmp_path):
    find_weights(RESNET18)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "conv1.weight" in load_weights(RESNET18, None).tensors
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WeightsError, match="--weights"):
        load_weights(RESNET18, None)


def test_a_model_that_is_cached_without_its_colour_statistics_is_not_whole(monkeypatch, tmp_path):
    """transformers itself downloads them only for a preprocessor."""
    name = "facebook/dinov2-small"
    repository = find_weights(name).parents[1]
    shutil.copytree(repository, tmp_path / repository.name, symlinks=True)
    next(tmp_path.rglob("snapshots/*/preprocessor_config.json")).unlink()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(WeightsError, match="not on this machine"):
        find_weights(name)


def test_a_gated_model_says_to_log_in(monkeypatch):
    def refuse(url):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    with pytest.raises(WeightsError, match="hf auth login"):
        load_weights("lab/gated", None)


def test_weights_are_read_once_until_they_change(tmp_path):
    shutil.copytree(find_weights(RESNET18), tmp_path, dirs_exist_ok=True)
    assert load_weights(RESNET18, str(tmp_path)) is load_weights(RESNET18, str(tmp_path))
    (tmp_path / "config.json").unlink()
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(WeightsError, match="does not hold"):
        load_weights(RESNET18, str(tmp_path))


def test_a_mistake_in_an_edited_configuration_is_placed(tmp_path):
    (tmp_path / "model.safetensors").symlink_to(find_weights(RESNET18) / "model.safetensors")
    (tmp_path / "config.json").write_text('{\n"model_args": {"qk_norm": True}}', "utf-8-sig")
    with pytest.raises(WeightsError, match="line 2 column 27"):
        load_weights(RESNET18, str(tmp_path))


def test_a_pickle_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    shutil.copy(find_weights(RESNET18) / "config.json", tmp_path)
    torch.save({"conv1.weight": Payload()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(WeightsError, match="does not hold"):
        load_weights(RESNET18, str(tmp_path))
    assert not (tmp_path / "ran").exists()
