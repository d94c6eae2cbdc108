import fcntl

import pytest

from routines_runner.system.files import make_ignored_folder, remove_tree, write_atomically


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(home):
    write_atomically(home / "a", b"old", durable=True)
    with pytest.raises(TypeError):
        write_atomically(home / "a", None)
    assert {file.name: file.read_bytes() for file in home.iterdir()} == {"a": b"old"}


def test_on_a_mac_a_durable_write_empties_the_drives_cache(macos, home, monkeypatch):
    calls = []
    file = home / "a"
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append((command, file.exists())))
    write_atomically(file, b"new", durable=True)
    full_fsync = getattr(fcntl, "F_FULLFSYNC", 51)
    assert calls == [(full_fsync, False), (full_fsync, True)]


def test_a_deleted_gitignore_stays_deleted(home):
    logs = home / "logs"
    make_ignored_folder(logs)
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
