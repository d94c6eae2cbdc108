"""why, doctor, gc, forget."""

from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, invocation, project
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.output import fail_if, print_facts, print_json, say
from routines_runner.operations import cleanup, consent, projects
from routines_runner.system.text import counted
from routines_runner.views import status
from routines_runner.views.doctor import Health, examine
from routines_runner.views.why import why as explain


def why(cli: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Say why a routine did or did not run, what happens next, and what to do."""
    ctx = project(cli)
    answer = explain(ctx, name)
    if as_json:
        print_json(answer)
        return
    consent.note_held(ctx, status.show(ctx, name))
    parts = {"Last": answer.last, "Next": answer.next, "Team": answer.team, "To do": answer.fix}
    print_facts(parts)


def doctor(cli: typer.Context, as_json: AsJson = False) -> None:
    """Check the daemon, the engines and every project. Exits 1 on a problem."""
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
    ctx = project(cli)
    done = cleanup.clean_up(ctx, force=force, dry_run=dry_run)
    if as_json:
        print_json(done)
        return
    verb = "Would remove" if dry_run else "Removed"
    days = ctx.settings.retention.days
    say(f"{verb} {counted(len(done.removed), 'ref')} older than {counted(days, 'day')}.")
    say(*(f"{verb} the worktree {folder}." for folder in done.removed_worktrees))
    if done.kept or done.kept_worktrees:
        say("Kept the only copy of unreviewed work, which --force removes:")
        say(*(f"  {ref}" for ref in [*done.kept, *done.kept_worktrees]))


def forget(
    cli: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(help="The project. Without it, all whose folder is gone.")
    ] = None,
) -> None:
    """Disable a project's routines and delete its history. Files, logs and branches stay."""
    call = invocation(cli)
    forgotten = projects.forget(call.store, path and call.folder / path)
    say(*([f"Forgot {each.path}." for each in forgotten] or ["No project's folder is gone."]))
