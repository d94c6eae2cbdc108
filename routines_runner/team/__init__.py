"""Whom a run has to agree with: nobody, or the other clones that run the same routine."""

from routines_runner.kinds import kind_of
from routines_runner.models.plan import RunPlan
from routines_runner.store.context import Context
from routines_runner.team.base import Solo, Team
from routines_runner.team.onlooker import Onlooker
from routines_runner.team.shared import Shared


def team_for(ctx: Context, plan: RunPlan) -> Team:
    """Return the team that a run has to agree with."""
    switch = ctx.switch(plan.run.routine)
    if switch and switch.shared and kind_of(plan.run).joins_the_team:
        return Shared(switch)
    if switch and switch.upstream:
        return Onlooker(switch)
    if plan.routine.shared:
        return Onlooker(None)
    return Solo()


def team_of_routine(ctx: Context, name: str) -> Team:
    """Return the team that hears what a person does to a routine."""
    switch = ctx.switch(name)
    if switch and switch.shared:
        return Shared(switch)
    return Solo()


def team_of_actions(ctx: Context, name: str) -> Team:
    """Return the team that must not do one of the routine's actions a second time."""
    switch = ctx.switch(name)
    if switch and switch.shared:
        return Shared(switch)
    routine = ctx.library.routine_on_disk(name)
    if routine and routine.shared:
        return Onlooker(None)
    return Solo()
