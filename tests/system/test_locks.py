from pathlib import Path

from routines_runner.system import locks


def test_a_lock_that_has_just_been_removed_is_free_and_stays_away(tmp_path, monkeypatch):
    folder = tmp_path / "attempt"
    with monkeypatch.context() as a_moment_ago:
        a_moment_ago.setattr(Path, "exists", lambda _: True)
        assert not locks.is_locked(folder / "lock")
        folder.mkdir()
        assert not locks.is_locked(folder / "lock")
    assert list(folder.iterdir()) == []
