from datetime import timedelta

from routines_runner.daemon import housekeeping
from routines_runner.system import clock, paths
from tests.support.world import World, configure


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
        housekeeping.tidy(world.store, world.ctx.settings, clock.now() + timedelta(days=days))
        assert len(world.runs()) == left
        assert len(list(repo.root.glob("documents/routine_logs/job/*"))) == left
        assert len(list(paths.state_folder("streams").iterdir())) == left
