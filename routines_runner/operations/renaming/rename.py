"""`rename`. The file moves first, so a crash leaves what a plain `git mv` would."""

from collections.abc import Iterator

from msgspec import Struct

from routines_runner.definition.sources import Folder, folded, name_of, path_for
from routines_runner.errors import UsageError, command
from routines_runner.models.switch import Switch
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.renaming import files, state
from routines_runner.proposals.renaming import Refs
from routines_runner.repo.project import absence
from routines_runner.scheduling.overview import Overviews
from routines_runner.store.context import Context
from routines_runner.system.text import some_of
from routines_runner.views.files import users_of, workflow_file
from routines_runner.views.lookup import routine_name


class Renamed(Struct, frozen=True):
    old: str
    new: str
    move: files.Move | None  # None if the file had been moved already
    rewritten: list[str]  # the files that named it
    remarks: list[str]


def rename(ctx: Context, old: str, new: str) -> Renamed:
    require_a_person(ctx.store, "rename a routine")
    path = path_for(new)
    old = old if _has_state(ctx, old) else routine_name(ctx, old)
    folder, move = _find_file(ctx, old, path)
    new = name_of(path if move else folder.routine_files(name_of(path))[0])
    if old == new and move is None:
        raise UsageError(f"{old} has that name already")
    others = users_of(ctx, old)[1:] if move else []
    others = [other for other in others if _has_state(other, old) and not absence(other.project)]
    for each in (ctx, *others):
        _require_possible(each, old, new, moves_file=move is not None)
    digests = {each.project.id: state.digests_at_stake(each) for each in (ctx, *others)}
    rewritten = list[str]()
    remarks = list[str]()
    for each in (ctx, *others):
        with Refs.locked(each, old, new) as refs:
            with each.store.transaction():  # so no run of it starts meanwhile
                state.require_idle(each, old, new)
                if move and each is ctx:
                    move.apply()
                rewritten += _rewrite_mentions(each, folder, old, new, elsewhere=each is not ctx)
                refs.make_new()
                if move and old != new:
                    each.store.projects.clear_name(each.project, new)
                state.move_state(each, old, new, refs.renamed)
                state.follow_new_name(each.at(each.now), digests[each.project.id], old, new)
            refs.remove_old()
        remarks += _remarks(each.at(each.now), old, new, refs)
    return Renamed(old, new, move, rewritten, remarks)


def _has_state(ctx: Context, name: str) -> bool:
    return bool(ctx.switch(name) or ctx.store.runs.history(ctx.project.id, name, 1))


def _find_file(ctx: Context, old: str, path: str) -> tuple[Folder, files.Move | None]:
    """Return the folder that holds the routine, and the move that is still to be made."""
    library = ctx.library
    new = name_of(path)
    switch = ctx.switch(old)
    folder = library.folder_of(old)
    is_a_namesake = folder.personal and switch and not switch.allowed.personal
    if folder.routine_files(old) and not (is_a_namesake and library.disk.routine_files(new)):
        return folder, files.plan_move(folder, old, path)
    if library.generated.routine_files(old):
        raise UsageError(f"'{old}' is a reminder or a loop, and has no file to rename")
    if not library.folder_of(new).routine_files(new):
        raise UsageError(f"neither {old} nor {new} has a file in {ctx.project.routines}")
    return library.folder_of(new), None


def _require_possible(ctx: Context, old: str, new: str, *, moves_file: bool) -> None:
    state.require_idle(ctx, old, new)
    with Refs.locked(ctx, old, new) as refs:  # which checks the branches
        has_proposals = bool(refs.renamed)
    switch = ctx.enabled_switch(old)
    if switch and switch.shared and has_proposals:
        fix = "accept or reject that first"
        raise UsageError(f"the team knows the pending proposal of {old} by that name; {fix}")
    if moves_file:
        _require_movable(ctx, switch, old, new)
    elif switch:
        _require_in_sight(ctx, switch, new)


def _require_in_sight(ctx: Context, switch: Switch, new: str) -> None:
    """Raise if the switch would move ahead of the file that its runs read."""
    if switch.upstream and not ctx.library.on_remote(new, switch.upstream):
        raise UsageError(f"{switch.upstream} has no {new} yet; push the new file first")
    if not (switch.upstream or ctx.library.on_default_branch(new)):
        raise UsageError(f"the default branch has no {new} yet; merge the new file first")


def _require_movable(ctx: Context, switch: Switch | None, old: str, new: str) -> None:
    afterwards = f"move the file with `git mv`, and run {command('rename', old, new)} once"
    routine = ctx.library.require(old).routine
    if (routine and routine.shared) or (switch and switch.upstream):
        raise UsageError(f"the remote knows {old} by name; {afterwards} that is pushed")
    if switch and ctx.project.checkout and not switch.allowed.personal:
        raise UsageError(f"automatic runs do not see this worktree; {afterwards} that is merged")
    if folded(old) == folded(new):
        return
    if existing := ctx.library.on_disk(new):
        raise UsageError(f"{existing.file} exists in {ctx.project.root}; choose another name")
    if ctx.enabled_switch(new) or ctx.store.runs.unfinished(ctx.project.id, new):
        raise UsageError(
            f"an earlier routine named '{new}' is still on or has runs to come; run "
            f"{command('disable', new)} and {command('cancel', new)}, or choose another name"
        )


def _rewrite_mentions(
    ctx: Context, folder: Folder, old: str, new: str, *, elsewhere: bool
) -> list[str]:
    """Rename it in other files. `extends` looks only in its own folder, `after` in both."""
    library = ctx.at(ctx.now).library
    if not folder.personal:
        return files.rewrite_mentions(library.disk, old, new, files.NAMING_KEYS)
    own = files.rewrite_mentions(library.disk, old, new, ("after",))
    own = [str(ctx.project.root / file) if elsewhere else file for file in own]
    return own + files.rewrite_mentions(library.personal, old, new, files.NAMING_KEYS)


def _remarks(ctx: Context, old: str, new: str, refs: Refs) -> Iterator[str]:
    if refs.renamed:
        yield f"What awaits your review is now on {some_of([p.branch for p in refs.renamed])}."
    if pushed := [proposal.remote_branch for proposal in refs.renamed if proposal.pushed]:
        yield f"On the remote it stays {some_of(pushed)}."
    still_old = ctx.library.automatic(old)
    if still_old and still_old is not ctx.library.on_disk(old) and ctx.enabled_switch(new):
        yield (
            f"It is still called {old} in {still_old.origin}. Merge the rename there, or its "
            "automatic runs will not find the file."
        )
    if ctx.enabled_switch(new):  # a team's times, for one, are derived from the name
        yield from (f"{new}: {problem}." for problem in Overviews(ctx).one(new).problems)
    if (workflow := workflow_file(ctx.project, old)).exists():
        yield f"{workflow} has the old name; delete it, and export {new}."
