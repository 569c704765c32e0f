"""The fuzzer runs outside CI, so this keeps its targets in step with the parsers."""

from importlib import import_module

import pytest

from svgpcr.errors import SvgpcrError


@pytest.mark.parametrize("name", ["annotations", "regions", "configuration", "model"])
def test_every_seed_is_accepted_and_rubbish_is_refused(name):
    target = import_module(f"tests.fuzz.{name}")
    for seed in target.seeds():
        target.parse(seed)
    with pytest.raises(SvgpcrError):
        target.parse(b"\xffrubbish")
