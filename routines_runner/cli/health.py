"""The `why`, `doctor`, `gc` and `forget` commands, which diagnose and clear away."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, invocation, project
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.output import (
    fail_if,
    present,
    present_result,
    print_facts,
    print_json,
    warn,
)
from routines_runner.errors import RoutinesError
from routines_runner.operations import alerts, authority, projects, review
from routines_runner.views import status
from routines_runner.views.doctor import Health, examine
from routines_runner.views.why import why as explain


def why(cli: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Say why a routine did or did not run, what happens next, and what to do."""
    ctx = project(cli)
    warn(*review.refresh(ctx, name))
    answer = explain(ctx, name)
    if as_json:
        print_json(answer)
        return
    authority.note_held(ctx, status.show(ctx, name))
    parts = {"Last": answer.last, "Next": answer.next, "Team": answer.team, "To do": answer.fix}
    print_facts(parts)


def doctor(
    cli: typer.Context,
    test_alerts: Annotated[
        bool, typer.Option("--test-alerts", help="Send a test to each channel that gets alerts.")
    ] = False,
    saw_alert: Annotated[
        bool, typer.Option("--saw-alert", help="Confirm that the desktop showed the test.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the daemon, the engines and every project. Exits 1 on a problem."""
    if saw_alert:
        alerts.confirm_seen(invocation(cli).store)
    elif test_alerts:
        ctx = project(cli)
        alerts.try_all(ctx.store, ctx.settings, ctx.now)
    elif not as_json:  # which a monitor may ask for every minute
        with suppress(RoutinesError):  # `examine` reports it
            ctx = project(cli)
            alerts.try_desktop_until_seen(ctx.store, ctx.settings, ctx.now)
    findings = examine(lambda: project(cli))
    if as_json:
        print_json(findings)
    else:
        print_table(("", "", ""), ((Coloured(f.level), f.subject, f.message) for f in findings))
    fail_if(any(finding.level is Health.PROBLEM for finding in findings))


def gc(
    cli: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Remove unreviewed work too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove the git refs of runs that are past retention, and kept worktrees."""
    report = projects.clean_up(project(cli), force=force, dry_run=dry_run)
    present_result(report, as_json=as_json)


def forget(
    cli: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(help="The project. Without it, all whose folder is gone.")
    ] = None,
) -> None:
    """Disable a project's routines and delete its history. Files, logs and branches stay."""
    call = invocation(cli)
    present(projects.forget(call.store, call.folder / path if path else None))
