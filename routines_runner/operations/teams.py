"""What a person is told of a shared routine's team."""

from routines_runner.errors import UsageError
from routines_runner.models.routine import Routine
from routines_runner.store.context import Context
from routines_runner.team import team_of_routine
from routines_runner.views.lookup import routine_name


def check_options(routine: Routine, frequency: str | None, standby: float | None) -> None:
    if standby and not routine.shared:
        raise UsageError(f"--standby is only for a shared routine, which {routine.name} is not")
    if frequency is not None and routine.shared:
        raise UsageError("--frequency cannot be shared; change the file's, and push it")


def tell_the_team(ctx: Context, name: str) -> list[str]:
    """Share what has changed, and return a warning if that has to wait."""
    return team_of_routine(ctx, routine_name(ctx, name)).sync(ctx)
