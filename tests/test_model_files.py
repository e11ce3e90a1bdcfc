"""Model files: what comes back, what is refused, and what a failed save leaves."""

import os
import stat

import pytest

from rosenblatt.export.atomic import replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_writes_treat_permissions_links_and_pipes_as_open_does(tmp_path):
    new, plain, old, link, pipe = (tmp_path / n for n in ["new", "plain", "old", "link", "pipe"])
    plain.write_text("")
    old.touch(0o640)
    link.symlink_to(old)
    for path in (new, link):
        with replacing(path) as temporary:
            temporary.write_text("text")
    assert new.stat().st_mode == plain.stat().st_mode
    assert link.is_symlink() and old.read_text() == "text"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    os.mkfifo(pipe)
    with replacing(pipe) as same:
        assert same == pipe
    assert pipe.is_fifo()
    with pytest.raises(FileNotFoundError, match="absent/file"), replacing(tmp_path / "absent/file"):
        pass
