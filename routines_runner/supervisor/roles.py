"""The three ways in which runs differ."""

from typing import NamedTuple

from routines_runner.executors import executor_of
from routines_runner.executors.base import Executor
from routines_runner.kinds import kind_of
from routines_runner.kinds.base import RunKind
from routines_runner.models.plan import RunPlan
from routines_runner.store.context import Context
from routines_runner.team import team_for
from routines_runner.team.base import Team


class Roles(NamedTuple):
    kind: RunKind  # what it starts from, and what is kept of it
    team: Team  # whom it has to agree with
    executor: Executor  # where it runs


def roles_for(ctx: Context, plan: RunPlan) -> Roles:
    return Roles(kind_of(plan.run), team_for(ctx, plan), executor_of(plan.run))
