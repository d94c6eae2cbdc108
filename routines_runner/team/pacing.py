"""Keep a backlog of quick items within the rate of pushes that GitHub asks for.

The records say when each member's runs began, so the whole team keeps one pace.
"""

import re

from routines_runner.models.plan import PutOff, RunPlan
from routines_runner.models.switch import Switch
from routines_runner.repo import remotes
from routines_runner.repo.config import Config
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.team.exchange import known

_MINUTE = 60
_PUSHES_A_MINUTE = 6
_PUSHES_OF_A_RUN = 2  # its claim and its ending
_ON_GITHUB = re.compile(r"(\w+://)?([^/@]+@)?([\w.-]+\.)?(github|ghe)\.com[-:/]", re.IGNORECASE)


def wait_for_room(ctx: Context, switch: Switch, plan: RunPlan) -> None:
    """Put off a further item of a backlog, if the last minute has had its pushes.

    Any other run goes at once: it may be racing a teammate's, and nothing follows on its heels.
    """
    run = plan.run
    is_further_item = plan.routine.for_each and run.request.item and run.request.screened
    if not is_further_item:
        return
    pushes = _PUSHES_OF_A_RUN + plan.routine.worktree  # and its proposal
    most = _PUSHES_A_MINUTE // pushes
    ages = _ages_of_recent_runs(ctx, switch)
    if len(ages) >= most and _is_on_github(ctx, switch):
        cause = f"room to push, as GitHub asks for {_PUSHES_A_MINUTE} pushes a minute at most"
        raise PutOff(cause, _MINUTE - ages[most - 1])


def _ages_of_recent_runs(ctx: Context, switch: Switch) -> list[float]:
    """Return the seconds since each of the project's shared runs of the last minute, in order."""
    ages = []
    for each in ctx.store.switches.of_project(switch.project):
        if each.shared:
            team_runs = known(ctx, each).copy.record.runs
            ages += [ctx.now.timestamp() - team_run.started_at for team_run in team_runs]
    return sorted(max(age, 0) for age in ages if -_MINUTE < age < _MINUTE)


def _is_on_github(ctx: Context, switch: Switch) -> bool:
    assert switch.upstream
    remote = remotes.remote_for(ctx.project, switch.upstream)
    url = Config(git_of(ctx.project)).get(f"remote.{remote}.url")
    return bool(url and _ON_GITHUB.match(url))
