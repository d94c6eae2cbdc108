"""Delete a routine, so that nothing is lost and nothing is left to fire or to break."""

from pathlib import Path

from msgspec import Struct

from routines_runner.definition.chains import ANY, follows
from routines_runner.errors import UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.records import Proposal
from routines_runner.models.routine import After
from routines_runner.models.runs import Run
from routines_runner.operations import manual_runs, routine_files, switches
from routines_runner.proposals.branch import pending_proposals, refresh_proposals
from routines_runner.store.context import Context
from routines_runner.system import paths
from routines_runner.system.files import write_atomically
from routines_runner.views import checks, drafts, files
from routines_runner.views.files import users_of
from routines_runner.views.lookup import routine_name
from routines_runner.views.report import Report


class Consequences(Struct, frozen=True):
    obstacles: list[str]
    on_in: list[Context]
    has_token: bool
    waiting: list[Run]  # these are cancelled
    running: list[Run]  # these finish
    proposals: list[Proposal]  # these stay
    uncovered: str | None  # a personal file that then gets the name


def consequences(ctx: Context, name: str) -> Consequences:
    file = files.file_of(ctx.library, name)
    users = files.users_of(ctx, name)
    runs = [run for user in users for run in ctx.store.runs.unfinished(user.project.id, name)]
    for user in users:
        refresh_proposals(user, name)
    successor = drafts.with_text(ctx, file, None)[0].library.personal.routine_files(name)
    return Consequences(
        obstacles=needed_by(ctx, name),
        on_in=[user for user in users if user.enabled_switch(name)],
        has_token=any(ctx.store.tokens.of_routine(user.project.id, name) for user in users),
        waiting=[run for run in runs if run.status is not Status.RUNNING],
        running=[run for run in runs if run.status is Status.RUNNING],
        proposals=[p for user in users for p in pending_proposals(user, name)],
        uncovered=ctx.library.personal.shown(successor[0]) if successor else None,
    )


def needed_by(ctx: Context, name: str) -> list[str]:
    """Return the routines that would break without it, each with what would free it."""
    file = files.file_of(ctx.library, name)
    name = routine_name(ctx, name)
    users = files.users_of(ctx, name)
    return list(dict.fromkeys(o for user in users for o in _obstacles(user, name, file)))


def require_unneeded(ctx: Context, name: str) -> None:
    if obstacles := needed_by(ctx, name):
        raise UsageError(f"{name} is not deleted, as {obstacles[0]}")


def delete(ctx: Context, name: str) -> Report[Path | None]:
    """Delete a routine's file. The result is where a copy is kept, since git may have none.

    Its history, logs and proposals stay. Its token and its waiting runs end, or they would start
    a later routine of the same name.
    """
    file = routine_files.file_to_change(ctx, name)
    name = routine_name(ctx, name)
    users = users_of(ctx, name)
    copy = _keep_a_copy(ctx, name, file)
    for user in users:
        switches.disable(user, name)
        ctx.store.tokens.forget(user.project.id, name)
        unfinished = ctx.store.runs.unfinished(user.project.id, name)
        manual_runs.cancel_runs(user, [r for r in unfinished if r.status is not Status.RUNNING])
    file.unlink()
    deleted = f"Deleted {name}."
    if copy:
        deleted += f" A copy is in `{copy}`."
    return Report(copy, [deleted])


def _obstacles(ctx: Context, name: str, file: Path) -> list[str]:
    library = ctx.library
    without = drafts.with_text(ctx, file, None)[0].library
    found = [
        f"{other} extends it; change `extends` there"
        for other in checks.extenders(library)
        if other != name and without.require(other).errors != library.require(other).errors
    ]
    for other, afters in checks.chains_of(library).items():
        switch = ctx.enabled_switch(other)
        if other != name and _names(name, other, afters):
            found.append(f"{other} runs after it; change `after` there")
        elif other != name and switch and _names(name, other, switch.armed.after):
            again = f"{switch.enable_again()} or {command('disable', other)}"
            found.append(f"{other} was enabled to run after it; run {again}")
    return found


def _names(name: str, follower: str, afters: tuple[After, ...]) -> bool:
    return any(after.routine != ANY and follows(follower, after, name) for after in afters)


def _keep_a_copy(ctx: Context, name: str, file: Path) -> Path | None:
    """Copy the file to the state folder. A link needs no copy, since its target stays."""
    if file.is_symlink() or not file.is_file():
        return None
    copy = paths.state_folder("deleted") / f"{name}.{ctx.now:%Y%m%d-%H%M%S-%f}.md"
    write_atomically(copy, file.read_bytes(), durable=True)
    return copy
