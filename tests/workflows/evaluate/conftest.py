import pytest

from svgpcr.simulate.study import write_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two slides, three simulated people, and `reference`, who draws the truth."""
    return write_study(tmp_path_factory.mktemp("evaluation"), small=True, faultless="reference")
