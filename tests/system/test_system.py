import os
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from routines_runner.system import clock, locks, text
from routines_runner.system.files import make_ignored_folder, remove_tree, write_atomically
from routines_runner.system.globs import find_files, matching

FILES = ["a.md", "b.py", "docs/c.md", "docs/deep/d.md"]


def test_cleaning_leaves_only_text_tabs_and_newlines():
    raw = "\x1b[31ma\x1b[0m\x1b]0;title\x07\tb\r\nc\rd\0\u202e\udcff é"
    assert text.clean(raw) == "a\tb\nc\nd é"


def test_one_line_is_cut_with_a_mark():
    assert text.one_line(" one\n two three", 8) == "one two…"


def test_a_cut_by_bytes_splits_no_character():
    assert (text.head("aéé", 4), text.tail("ééa", 4), text.tail("a", 0)) == ("aé", "éa", "")


def test_amounts_are_written_for_people():
    assert [text.dollars(n) for n in (None, 0, 0.0042, 1234.5)] == [
        "unknown",
        "$0.00",
        "$0.0042",
        "$1,234.50",
    ]
    assert [text.counted(n, "run") for n in (1, 1000)] == ["1 run", "1,000 runs"]


@pytest.mark.parametrize(
    ("patterns", "found"),
    [
        (["*.md"], ["a.md"]),
        (["**/*.md"], ["a.md", "docs/c.md", "docs/deep/d.md"]),
        (["docs/*"], ["docs/c.md"]),
        (["./docs/", "docs/c.md"], ["docs/c.md", "docs/deep/d.md"]),
        (["*.{md,py}"], ["a.md", "b.py"]),
        (["."], FILES),
        (["./"], FILES),
        (["{..,x}/outside.md"], []),
        ([], []),
    ],
)
def test_a_pattern_means_the_same_on_disk_and_in_a_list(tmp_path, patterns, found):
    root = tmp_path / "root"
    (root / "docs/deep").mkdir(parents=True)
    for name in [*FILES, "../outside.md"]:
        (root / name).touch()
    assert (find_files(root, patterns), matching(FILES, patterns)) == (found, found)


def test_on_disk_a_hidden_file_must_be_named(tmp_path):
    (tmp_path / ".env").touch()
    assert (find_files(tmp_path, ["*"]), find_files(tmp_path, [".env"])) == ([], [".env"])


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(home):
    write_atomically(home / "a", b"old", durable=True)
    with pytest.raises(TypeError):
        write_atomically(home / "a", None)
    assert {file.name: file.read_bytes() for file in home.iterdir()} == {"a": b"old"}


def test_a_deleted_gitignore_stays_deleted(home):
    make_ignored_folder(logs := home / "logs")
    assert (logs / ".gitignore").read_text() == "*\n"
    (logs / ".gitignore").rename(logs / "a.log")
    make_ignored_folder(logs)
    assert not (logs / ".gitignore").exists()


def test_a_read_only_tree_is_removed_but_not_what_it_links_to(home):
    (home / "tree/inner").mkdir(parents=True)
    (home / "kept").mkdir()
    (home / "kept/a").touch()
    for link in ("tree/inner/link", "link"):
        (home / link).symlink_to(home / "kept")
    for name in ("tree/inner", "tree"):
        (home / name).chmod(0o500)
    remove_tree(home / "tree")
    remove_tree(home / "link")
    assert sorted(path.name for path in home.rglob("*")) == ["a", "kept"]


def test_a_lock_that_has_just_been_removed_is_free_and_stays_away(tmp_path, monkeypatch):
    folder = tmp_path / "attempt"
    with monkeypatch.context() as a_moment_ago:
        a_moment_ago.setattr(Path, "exists", lambda _: True)
        assert not locks.is_locked(folder / "lock")
        folder.mkdir()
        assert not locks.is_locked(folder / "lock")
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/St_Johns", "Europe/Berlin"])
def test_a_time_is_written_with_the_local_offset(zone):
    os.environ["TZ"] = zone
    time.tzset()
    for given in ("2027-01-05T09:00:59.999999Z", "2027-10-31T00:30Z", "2027-10-31T01:30Z"):
        moment = datetime.fromisoformat(given)
        assert clock.iso(moment) == moment.astimezone(ZoneInfo(zone)).isoformat(timespec="seconds")
