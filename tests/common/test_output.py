import errno
import os

import pytest
from support import files_of

from vocabsmith import VocabsmithError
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
