import csv
import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from svgpcr.errors import OutputError
from svgpcr.output import Receipt, Result, file_hash, file_name, results_in, written_whole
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


def write(result, **files):
    with result.writing() as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_result_replaces_all_of_its_earlier_self_and_nothing_else(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(Result(tmp_path / "main"), main="1", extra="1")
    write(Result(tmp_path / "main"), main="2")
    assert visible(tmp_path) == {"main": "2", "notes": "mine"}
    assert results_in(tmp_path) == {tmp_path / "main"}


@pytest.mark.parametrize("edited", ["main", "extra"])
def test_an_edited_file_stops_the_whole_result(tmp_path, edited):
    result = Result(tmp_path / "main", recognises=lambda path: True)
    write(result, main="1", extra="1")
    (tmp_path / edited).write_text("edited")
    with pytest.raises(OutputError, match=f"{edited} is not an unedited result"):
        result.check()


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(OutputError), Result(tmp_path / "main").writing() as draft:
        (draft / "main").write_text("ours")
        (tmp_path / "main").write_text("mine")
    assert visible(tmp_path) == {"main": "mine"}


def test_a_place_below_a_file_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(OutputError, match="not a folder that you may write to"):
        Result(tmp_path / "file" / "below" / "main").check()


def test_a_receipt_vouches_for_nothing_outside_its_folder(tmp_path):
    (tmp_path / "outside").write_text("mine")
    main = tmp_path / "out" / "main"
    Receipt({"../outside": [file_hash(tmp_path / "outside")]}).write(Receipt.path_for(main))
    write(Result(main), main="1")
    assert (tmp_path / "outside").read_text() == "mine"


@pytest.mark.parametrize("steps", range(8))
def test_wherever_a_rerun_is_killed_the_files_are_of_one_run(tmp_path, monkeypatch, steps):
    result, left = Result(tmp_path / "main"), iter(range(steps))
    write(result, main="1", a="1", b="1")

    def dying(action):
        def act(path, *arguments):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return action(path, *arguments)

        return act

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying(Path.replace))
        patch.setattr(Path, "unlink", dying(Path.unlink))
        write(result, main="2", a="2", b="2")
    found = visible(tmp_path)
    assert len(set(found.values())) <= 1
    assert "main" not in found or len(found) == 3
    write(result, main="3", a="3", b="3")
    assert set(visible(tmp_path).values()) == {"3"}


def test_runs_at_once_leave_the_files_of_one(tmp_path):
    def run(number):
        write(Result(tmp_path / "main"), **dict.fromkeys(["main", *"abcdef"], str(number)))

    for _ in range(5):
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(run, range(8)))
        assert len(visible(tmp_path)) == 7
        assert len(set(visible(tmp_path).values())) == 1
