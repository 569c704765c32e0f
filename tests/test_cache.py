import multiprocessing
import os
import resource
import signal

import pytest

from svgpcr.cache import FolderCache


def test_the_entries_used_longest_ago_go_first(tmp_path):
    cache = FolderCache(tmp_path, limit_bytes=10_000)
    for index in range(40):
        cache.put(f"entry{index}", bytes(500))
        os.utime(cache.folder / f"entry{index}", (index, index))
        assert cache.get("entry0") == bytes(500)
    assert sum(path.stat().st_size for path in cache.folder.iterdir()) <= 10_000
    assert cache.get("entry1") is None
    assert cache.get("entry39") is not None


def test_only_its_owner_can_read_it(tmp_path):
    cache = FolderCache(tmp_path)
    cache.put("entry", b"value")
    assert cache.folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[:-1],
        lambda stored: bytes(len(stored)),
        lambda stored: stored[:50] + b"!" + stored[51:],
    ],
    ids=["empty", "short", "zeroed", "one byte"],
)
def test_a_damaged_entry_is_missing_until_it_is_put_again(tmp_path, damage):
    cache, value = FolderCache(tmp_path), bytes(range(100))
    cache.put("entry", value)
    path = cache.folder / "entry"
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get("entry") is None
    cache.put("entry", value)
    assert cache.get("entry") == value


def test_a_folder_that_cannot_be_made_keeps_nothing(tmp_path):
    (tmp_path / "file").touch()
    cache = FolderCache(tmp_path / "file" / "cache")
    cache.put("entry", b"value")
    assert cache.get("entry") is None


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    return child.exitcode


def test_a_read_only_cache_is_still_read(tmp_path):
    FolderCache(tmp_path).put("old", b"value")
    for path in tmp_path / "entries" / "old", tmp_path / "entries", tmp_path:
        path.chmod(0o555)

    def use():
        os.chdir(tmp_path)
        if os.getuid() == 0:  # Permissions do not bind root.
            os.setuid(65534)
        cache = FolderCache(".")
        cache.put("new", b"value")
        assert (cache.get("old"), cache.get("new")) == (b"value", None)

    assert in_a_child(use) == 0


def test_an_entry_with_no_room_on_the_disk_is_not_kept(tmp_path):
    def use():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        cache = FolderCache(tmp_path)
        cache.put("large", bytes(200_000))
        cache.put("small", b"value")
        assert (cache.get("large"), cache.get("small")) == (None, b"value")

    assert in_a_child(use) == 0
    assert [path.name for path in (tmp_path / "entries").iterdir()] == ["small"]


def churn(folder):
    cache = FolderCache(folder, limit_bytes=400_000)
    for index in range(60):
        cache.put(f"entry{index % 7}", bytes([index % 7]) * 100_000)
        assert cache.get("entry3") in (None, bytes([3]) * 100_000)


def test_runs_at_once_never_see_half_an_entry(tmp_path):
    runs = [
        multiprocessing.get_context("fork").Process(target=churn, args=[tmp_path]) for _ in range(3)
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0, 0]
