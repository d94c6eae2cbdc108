"""list."""

import sys
from datetime import datetime

import typer

from routines_runner.cli.common import AsJson
from routines_runner.cli.layout import Status, print_table
from routines_runner.cli.output import print_json, relative, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.models.outcomes import Status as RunStatus
from routines_runner.models.runs import Run
from routines_runner.operations import consent
from routines_runner.proposals.branch import pending_proposals
from routines_runner.scheduling.overview import Overview, Overviews
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc
from routines_runner.views import status
from routines_runner.views.attention import Need, need_of, urgency
from routines_runner.views.json_views import routines_json

_NOT_IN_THE_STATE = (Need.APPROVAL, Need.ANSWER, Need.DRIFT)


def list_routines(
    cli: typer.Context, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """List the routines, with their last and next runs. Those that need you come first."""
    scope = Scope(cli, everywhere)
    found = [
        (ctx, routine)
        for ctx in scope.present()
        # A personal routine shows only where it is in use, and not once for every project.
        for routine in (Overviews(ctx).all() if everywhere else status.list_routines(ctx))
    ]
    if as_json:
        shown = routines_json(scope.here.store, [routine for _, routine in found])
        print_json([scope.field(ctx) | one for (ctx, _), one in zip(found, shown, strict=True)])
    elif found:
        _print_routines(scope, found)
    else:
        where = "any project" if everywhere else scope.here.project.routines
        say(f"There are no routines in {where}; `routines new NAME` writes one.")
    if any(routine.enabled for _, routine in found) and not daemon_ipc.daemon_runs():
        warn("No daemon is running, so nothing fires; run `routines daemon start`.")


def state_of(routine: Overview) -> Status:
    plain = routine.reason in (None, "disabled", routine.state)
    return Status(routine.state if plain else f"{routine.state} ({routine.reason})")


def last_outcome(run: Run | None, now: datetime) -> str:
    if run is None:
        return "never"
    return Status(
        f"{run.verdict} {relative(run.finished_at, now)}" if run.finished_at else run.verdict
    )


def _print_routines(scope: Scope, found: list[tuple[Context, Overview]]) -> None:
    """In a pipe the order and the cells stay plain, for scripts."""
    for_a_person, now = sys.stdout.isatty(), scope.here.now
    to_review = {
        (proposal.project, proposal.routine)
        for ctx in scope.projects
        for proposal in pending_proposals(ctx)
    }

    def has_proposal(ctx: Context, routine: Overview) -> bool:
        return (ctx.project.id, routine.name) in to_review

    if for_a_person:
        found = sorted(found, key=lambda pair: _place(pair[1], has_proposal(*pair)))
    rows = (
        (
            *scope.cell(ctx),
            *(
                _name_and_need(routine, has_proposal(ctx, routine))
                if for_a_person
                else (routine.name, state_of(routine))
            ),
            routine.cadence_text,
            last_outcome(routine.last_run, now),
            _next(routine, now),
        )
        for ctx, routine in found
    )
    print_table((*scope.heading, "Routine", "State", "Cadence", "Last run", "Next run"), rows)
    problems = [
        ": ".join([*scope.cell(ctx), _named(routine, problem)])
        for ctx, routine in found
        for problem in routine.problems
    ]
    if problems:
        say("", *problems)
    for ctx, routine in found:
        consent.note_held(ctx, routine)


def _place(routine: Overview, has_proposal: bool) -> tuple[int, bool, bool]:
    """What is stuck, then what awaits a review, then what is on and has just failed."""
    last = routine.last_run
    has_failed = routine.enabled and last is not None and last.status is RunStatus.FAILED
    return urgency(routine), not has_proposal, not has_failed


def _name_and_need(routine: Overview, has_proposal: bool) -> tuple[str, Status]:
    name = f"{routine.name} (personal)" if routine.personal else routine.name
    need = need_of(routine)
    words = [state_of(routine), *([need] if need in _NOT_IN_THE_STATE else [])]
    return name, Status(", ".join([*words, *(["has a proposal"] if has_proposal else [])]))


def _named(routine: Overview, problem: str) -> str:
    return problem if problem.startswith(f"{routine.file}:") else f"{routine.name}: {problem}"


def _next(routine: Overview, now: datetime) -> str:
    if routine.next_run is None:
        return ""
    when = relative(routine.next_run, now) if routine.next_run >= now else "overdue"
    return f"check {when}" if routine.is_gated else when
