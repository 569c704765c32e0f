import multiprocessing
import os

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
    assert FolderCache(tmp_path).folder.stat().st_mode & 0o077 == 0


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
