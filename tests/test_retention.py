from pathlib import Path

from routines_runner.daemon import housekeeping
from routines_runner.system import paths
from tests.support.repo import log_of
from tests.support.world import World, configure, let_time_pass


def test_only_the_last_logs_are_kept_and_their_rows_stay(repo):
    configure("[retention]\nlogs = 2")
    repo.routine("job", command="true")
    logs = [repo.trigger("job")["log"] for _ in range(4)]
    assert sorted(map(str, repo.root.glob("documents/routine_logs/job/*"))) == sorted(logs[2:])
    assert [run["log"] for run in repo.history()] == [None, None, *logs[2:]]


def test_history_past_90_days_goes_with_its_files(repo):
    repo.routine("job", command="true")
    run, world = repo.trigger("job"), World(repo)
    paths.stream_file(run["id"]).touch()
    for days, left in ((89, 1), (91, 0)):
        housekeeping.tidy(world.store, world.ctx.settings, let_time_pass(days=days))
        assert len(world.runs()) == left
        assert len(list(repo.root.glob("documents/routine_logs/job/*"))) == left
        assert len(list(paths.state_folder("streams").iterdir())) == left


def test_a_log_can_be_read_after_git_clean_until_retention_removes_it(repo):
    configure("retention.logs = 2")
    repo.routine("before", command="echo hello")
    repo.routine("during", command="echo first; git clean -qxdf; echo last")
    first = repo.trigger("before")
    assert "out    last\n\n--- result ---" in log_of(repo.trigger("during"))
    assert "hello" in repo.routines("logs", "before").out
    copy = Path(repo.history("before")[0]["log"])
    assert copy.exists() and not Path(first["log"]).exists()
    repo.trigger("before"), repo.trigger("before")
    assert not copy.exists()
