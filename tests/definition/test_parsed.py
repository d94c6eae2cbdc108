"""A very large project's parsed routines are kept, and are never out of date."""

import pytest

from routines_runner.definition import parsed, sources
from routines_runner.operations.notices import notice
from routines_runner.operations.projects import open_library, open_project
from routines_runner.repo.project import find_project
from routines_runner.system import locks, paths
from tests.support.isolation import descendants
from tests.support.waiting import eventually


@pytest.fixture
def parsed_anew(repo, monkeypatch):
    """Gives the names that were not taken from the cache, once it has checked every routine."""
    monkeypatch.setattr(parsed, "FEWEST_FILES", 1)
    monkeypatch.setattr(sources, "COARSEST_TICK", 0)
    loads, load = [], parsed.load
    monkeypatch.setattr(parsed, "load", lambda *given: loads.append(given[1]) or load(*given))
    repo.routine("_base", "The base.")
    repo.routine("child", extends="base", frequency="daily:09:00", budget=2, sandbox=True)
    repo.routine("plain", "A prompt.", frequency="once:2030-01-01T09:00", until="2031-01-01")

    def look():
        loads.clear()
        cached, plain = open_library(repo.root), open_library(repo.root)
        cached.expect_all()
        for name in plain.names():
            assert cached.on_disk(name) == plain.on_disk(name)
            assert cached.automatic(name) == plain.automatic(name)
        return sorted(loads)

    assert look() == ["child", "plain"]
    return look


def test_an_entry_lasts_until_its_file_its_base_or_the_config_changes(repo, parsed_anew):
    assert parsed_anew() == []
    repo.routine("_base", "Another base.")
    assert parsed_anew() == ["child"]
    repo.routine("plain", "B prompt.")
    assert parsed_anew() == ["child", "plain"]
    paths.config_file().write_text('engine = "codex"')
    assert parsed_anew() == ["child", "plain"]
    repo.routine("plain/SKILL", "A namesake.")
    assert "plain" in parsed_anew()
    for file in paths.state_folder("parsed").iterdir():
        file.write_text("{")
    assert parsed_anew() == ["child", "plain"]


def test_a_file_that_has_only_just_changed_is_not_kept(parsed_anew, monkeypatch):
    monkeypatch.setattr(sources, "COARSEST_TICK", 3600)
    assert parsed_anew() == parsed_anew() == ["child", "plain"]


def test_the_default_branchs_copies_are_kept_apart_from_those_on_disk(repo, parsed_anew):
    repo.git("switch", "-qc", "topic")
    repo.routine("plain", "On a branch.")
    parsed_anew()
    repo.git(
        "branch", "-f", "main", repo.git("commit-tree", "main^{tree}", "-p", "main", "-m", ".")
    )
    assert parsed_anew() == []


def test_the_notice_is_remembered_until_a_file_a_grant_or_the_config_changes(
    repo, parsed_anew, no_daemon
):
    def changed():
        return "job: changed since `enable`" in repo.routines("history").err

    def enable():
        repo.routines("enable", "job", "--no-warmup")

    repo.routine("job", command="true", frequency="1h", timeout="1m")
    enable()
    assert not changed()
    before_the_edit = open_project(repo.root)
    before_the_edit.library.automatic("job")
    repo.routine("job", command="true", frequency="1h", timeout="2m")
    assert "job: changed" in notice(before_the_edit)
    for file in paths.state_folder("parsed").glob("*-folder.json"):
        file.unlink()
    assert changed() and not list(paths.state_folder("parsed").glob("*-folder.json"))
    enable()
    assert not changed()

    repo.git("switch", "-qc", "topic")
    repo.routine("job", command="true", frequency="1h", timeout="3m")
    assert not changed()
    repo.git("branch", "-f", "main", "topic")
    assert changed()
    paths.config_file().write_text("sandbox = true")
    enable()
    assert not changed()
    paths.config_file().write_text("")
    assert changed()
    repo.routines("forget", repo.root)
    assert list(paths.state_folder("parsed").iterdir()) == []


def test_a_very_large_projects_registry_is_written_in_the_background(repo):
    for number in range(parsed.FEWEST_FILES):
        repo.write(f".claude/routines/job-{number}.md", "---\ncommand: echo Done\n---\n")
    registry, others = repo.root / "documents/routine_logs/REGISTRY.md", descendants()
    project = repo.json("trigger", "job-0") and find_project(repo.root)
    eventually(lambda: descendants() == others)
    with locks.locked(paths.state_folder("registries") / project.id):
        for number in (1, 2, 3):
            repo.trigger(f"job-{number}")
        eventually(lambda: len(descendants()) == len(others) + 1)
        assert registry.read_text().count("succeeded: Done") == 1
    eventually(lambda: descendants() == others)
    assert registry.read_text().count("succeeded: Done") == 4
