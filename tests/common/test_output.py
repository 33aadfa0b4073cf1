import contextlib
import errno
import os
import pathlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import files_of

from vocabsmith import VocabsmithError
from vocabsmith.common import claims, output
from vocabsmith.common.claims import make_claim
from vocabsmith.common.output import MANIFEST, write_folder


@pytest.mark.parametrize("way", ["exchange", "rename", "inside"])
def test_our_own_folder_is_replaced_whole(way, tmp_path, monkeypatch):
    write_folder(tmp_path / "out", {"a": b"1", "stale": b"2"})
    if way == "inside":
        monkeypatch.chdir(tmp_path / "out")
    if way == "rename":
        monkeypatch.setattr("sys.platform", "darwin")
    write_folder(tmp_path / "out", {"a": b"3"})
    assert files_of(tmp_path / "out") == {"a": b"3", MANIFEST: b"a\n"}
    assert os.listdir(tmp_path) == ["out"]


def test_other_peoples_files_are_never_replaced(tmp_path):
    write_folder(tmp_path / "out", {"a": b"1"})
    (tmp_path / "out/notes.md").write_text("mine")
    with pytest.raises(VocabsmithError, match=r"did not write, such as notes\.md"):
        write_folder(tmp_path / "out", {"a": b"2"})
    with pytest.raises(VocabsmithError, match="is a file"):
        write_folder(tmp_path / "out/a/b", {})
    assert (tmp_path / "out/a").read_bytes() == b"1"


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_fault_leaves_the_old_folder(fault, tmp_path, monkeypatch):
    def fail(_):
        raise fault

    write_folder(tmp_path / "out", {"a": b"1"})
    before = files_of(tmp_path / "out")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(VocabsmithError if isinstance(fault, OSError) else KeyboardInterrupt):
        write_folder(tmp_path / "out", {"a": b"2"})
    assert files_of(tmp_path / "out") == before
    assert os.listdir(tmp_path) == ["out"]


def test_an_interrupt_waits_until_every_file_is_moved_in(tmp_path, monkeypatch):
    write_folder(tmp_path, {"a": b"1", "b": b"1", "result.json": b"1"})
    monkeypatch.chdir(tmp_path)
    replace, calls = os.replace, []

    def interrupted(*paths):
        calls.append(replace(*paths))
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(".", {"a": b"2", "b": b"2", "result.json": b"2"})
    assert [(tmp_path / name).read_bytes() for name in ("a", "b", "result.json")] == [b"2"] * 3


@pytest.mark.parametrize("inside", [False, True])
def test_of_two_runs_that_end_together_one_wins_and_the_other_is_kept(inside, tmp_path, monkeypatch):
    folder = tmp_path / "out"
    write_folder(folder, {"result.json": b"old"})
    if inside:
        monkeypatch.chdir(folder)
    foreign_content = output._foreign_content
    both_claimed, both_checked = threading.Barrier(2), threading.Barrier(2)

    def run(result):
        make_claim(folder / "result.json")
        both_claimed.wait()
        write_folder(folder, {"result.json": result})

    def wait_for_the_other(path):
        with contextlib.suppress(threading.BrokenBarrierError):
            both_checked.wait(0.3)  # Without the lock, both would pass the check before either swapped.
        return foreign_content(path)

    monkeypatch.setattr(output, "_foreign_content", wait_for_the_other)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(run, result) for result in (b"a", b"b")]
    (error,) = [future.exception() for future in runs if future.exception()]
    (kept,) = tmp_path.rglob("out-*")
    assert f"this run's work is in {kept}." in str(error)
    assert {(place / "result.json").read_bytes() for place in (folder, kept)} == {b"a", b"b"}


def test_another_programs_lock_does_not_stop_us(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_LONGEST_WAIT", 0.05)
    with claims.locked(tmp_path):
        write_folder(tmp_path / "out", {"a": b"1"})
    assert os.listdir(tmp_path) == ["out"]


def test_a_folder_is_replaced_where_is_mount_raises(tmp_path, monkeypatch):
    def unsupported(_):
        raise NotImplementedError("Path.is_mount() is unsupported on this system")

    write_folder(tmp_path / "out", {"a": b"1"})
    monkeypatch.setattr(pathlib.Path, "is_mount", unsupported)
    monkeypatch.setattr("sys.platform", "win32")
    write_folder(tmp_path / "out", {"a": b"2"})
    assert (tmp_path / "out/a").read_bytes() == b"2"


def test_a_folder_is_replaced_from_a_deleted_working_directory(tmp_path, monkeypatch):
    write_folder(tmp_path / "out", {"a": b"1"})
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    write_folder(tmp_path / "out", {"a": b"2"})
    assert (tmp_path / "out/a").read_bytes() == b"2"


def test_finished_work_is_kept_if_the_folder_cannot_be_swapped(tmp_path, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    write_folder(tmp_path / "out", {"a": b"1"})
    monkeypatch.setattr(output, "_swap", busy)
    with pytest.raises(VocabsmithError, match=r"could not be replaced \(Device or resource busy\)"):
        write_folder(tmp_path / "out", {"a": b"2"})
    assert [(folder / "a").read_bytes() for folder in sorted(tmp_path.iterdir())] == [b"1", b"2"]
