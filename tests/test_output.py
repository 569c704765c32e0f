import csv
import errno

import pytest

from svgpcr.errors import OutputError
from svgpcr.output import file_name, written_whole
from svgpcr.tables import write_csv


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), OutputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_earlier_file_alone(tmp_path, fault, raised):
    path = tmp_path / "model"
    path.write_text("earlier")
    with pytest.raises(raised), written_whole(path) as draft:
        draft.write_text("half")
        raise fault
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["..", "../up", "/etc/x", "a\\..\\b", "", "x" * 999, "a\0b"])
def test_a_name_stays_inside_its_folder(tmp_path, name):
    path = tmp_path / file_name(name)
    path.touch()
    assert path.is_file()
    assert path.resolve().parent == tmp_path.resolve()


def test_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", ["=a", "b"], [["=1+1", -1.5], [" @x", "nécrose"]])
    with (tmp_path / "t.csv").open(encoding="utf-8") as table:
        assert list(csv.reader(table)) == [["'=a", "b"], ["'=1+1", "-1.5"], ["' @x", "nécrose"]]
