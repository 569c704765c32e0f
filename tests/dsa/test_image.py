"""The image by itself, and `svgpcr dsa install`."""

import json
import shutil

import pytest

pytestmark = pytest.mark.dsa


def test_install_checks_each_part_and_leaves_nothing_behind(dsa, installation):
    assert installation.splitlines() == [
        "Task folder: /collection/Tasks/Tasks",
        "Workers: celery@first, celery@second",
        f"Image: {dsa.image}",
        "Trial job: learnt from a generated study, and posted a layer",
        "Button: installed",
    ]
    admin = dsa.server.admin
    [private] = admin.client.listFolder(admin.id, "user", name="SVGPCR (private)")
    assert admin.client.get(f"folder/{private['_id']}/details") == {"nFolders": 0, "nItems": 0}


def test_asks_for_a_gpu(dsa):
    labels = dsa.engine.docker("inspect", "--format={{json .Config.Labels}}", dsa.image)
    assert json.loads(labels)["com.nvidia.volumes.needed"] == "nvidia_driver"


def test_runs_timm_and_histomicstk_offline_within_a_containers_limits(dsa, small_study, tmp_path):
    shutil.copytree(small_study.folder.parent, tmp_path, dirs_exist_ok=True)
    script = """
from svgpcr_cli.main import main
for command in (
    "train study -o model --stain macenko --recipe paper --engine windows",
    "predict model unseen.tiff -o maps --overlap 0",
):
    main(command.split(), standalone_mode=False)
import torch
print("threads:", torch.get_num_threads())
"""
    output = dsa.engine.docker(
        *("run", "--rm", "--network=none", "--cpus=1", "--memory=3g", "--entrypoint=python"),
        *(f"--volume={tmp_path}:/data", "--workdir=/data", dsa.image, "-c", script),
    )

    assert "threads: 1" in output
    assert json.loads((tmp_path / "maps" / "unseen.json").read_text())["elements"]
