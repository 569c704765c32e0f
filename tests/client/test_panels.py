"""The tasks' descriptions, as slicer_cli_web's own parser reads them."""

import json
import subprocess
import sys
from dataclasses import fields

import pytest
from click.testing import CliRunner
from slicer_cli_web.cli_utils import as_model, get_cli_parameters, is_on_girder

from svgpcr.options import (
    EvaluateOptions,
    MeasureOptions,
    PredictOptions,
    RunOptions,
    SlideOptions,
    SuggestOptions,
    TrainOptions,
)
from svgpcr_cli.tasks.entries import ENTRIES
from svgpcr_cli.tasks.log import ProgressBar, say
from svgpcr_cli.tasks.main import main
from svgpcr_cli.tasks.parameters import chosen
from svgpcr_client.jobs import Job
from svgpcr_client.options import LayerOptions, ResultOptions

GROUPS = {
    "RunSVGPCR": (TrainOptions, PredictOptions, LayerOptions, SlideOptions, RunOptions),
    "RefineSVGPCR": (),
    "TrainSVGPCR": (TrainOptions, ResultOptions, SlideOptions, RunOptions),
    "PredictSVGPCR": (PredictOptions, LayerOptions, SlideOptions, RunOptions),
    "EvaluateSVGPCR": (EvaluateOptions, TrainOptions, ResultOptions, SlideOptions, RunOptions),
    "MeasureSVGPCR": (MeasureOptions, ResultOptions),
    "SuggestSVGPCR": (SuggestOptions, TrainOptions, ResultOptions, SlideOptions, RunOptions),
}


def test_every_task_is_listed():
    listed = json.loads(CliRunner().invoke(main, ["--list_cli"]).output)
    assert list(listed) == list(ENTRIES) == list(GROUPS)


@pytest.mark.parametrize("task", GROUPS)
def test_a_panel_offers_every_option_with_its_default(task, caplog):
    model = as_model(CliRunner().invoke(main, [task, "--xml"]).output)
    assert caplog.messages == []
    required, optional, _ = get_cli_parameters(model)
    assert required and not any(map(is_on_girder, required))
    defaults = {one.name: str(one.default) for one in optional}
    assert (defaults["girderApiUrl"], defaults["girderToken"]) == ("", "")
    for group in GROUPS[task]:
        missing = {field.name for field in fields(group)} - set(defaults)
        assert missing == (
            {"method"} if (task, group) == ("EvaluateSVGPCR", TrainOptions) else set()
        )
        assert chosen(group, defaults) == group()
    assert [panel.advanced for panel in model] == [False] + [True] * (len(model) - 1)


def test_values_are_read_as_a_panel_sends_them():
    texts = {"experts": ' ann, "Lee, B",,ann', "seed": "3", "mpp": " 0.25", "frame": ""}
    assert chosen(TrainOptions, texts) == TrainOptions(experts=("ann", "Lee, B"), seed=3)
    assert chosen(SlideOptions, texts) == SlideOptions(mpp=0.25)


@pytest.mark.parametrize("arguments", [["--list_cli"], ["RunSVGPCR", "--xml"]])
def test_describing_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "svgpcr_cli.tasks", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "requests"}


def test_a_name_cannot_forge_a_line_of_the_log(capsys):
    name = f"x\nStored layer {'0' * 24}\n<filter-progress>oops</filter-progress>"
    say(f"Warning: {name}")
    ProgressBar()(name, 0.5)
    log = capsys.readouterr().out
    assert log.count("<filter-progress>") == 1
    assert Job.from_record({"_id": "", "status": 3, "log": [log]}).stored == ()
