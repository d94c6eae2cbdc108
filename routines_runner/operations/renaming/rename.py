"""`rename`. The file moves first, so a crash leaves what a plain `git mv` would."""

import os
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
from routines_runner.team import team_of_routine
from routines_runner.views.files import users_of, workflow_file
from routines_runner.views.lookup import routine_name
from routines_runner.views.report import Report


class _Renaming(Struct, frozen=True):
    old: str
    new: str
    folder: Folder  # which holds the routine
    move: files.Move | None  # None if the file has been moved already


def rename(ctx: Context, old: str, new: str) -> Report[None]:
    """Rename a routine here and, if it is a personal one, in every project that has used it."""
    require_a_person(ctx.store, "rename a routine")
    renaming = _work_out(ctx, old, new)
    projects = [ctx, *_other_users(ctx, renaming)]
    team_of_routine(ctx, renaming.old).sync(ctx)  # its proposal may have been reviewed by now
    for each in projects:
        _require_possible(each, renaming)
    # Now, since the first project's turn rewrites the personal files for all of them.
    digests = {each.project.id: state.digests_at_stake(each) for each in projects}

    rewritten: list[str] = []
    remarks: list[str] = []
    for each in projects:
        with Refs.locked(each, renaming.old, renaming.new) as refs:
            at_stake = digests[each.project.id]
            rewritten += _carry_out(each, renaming, refs, at_stake, is_here=each is ctx)
        remarks += _remarks(each.at(each.now), renaming, refs)
    return Report(None, [*_describe(ctx, renaming, rewritten), *remarks])


def _work_out(ctx: Context, old: str, new: str) -> _Renaming:
    """Find the file, and both names as they are spelt in the state and on disk."""
    path = path_for(new)
    if not _has_state(ctx, old):
        old = routine_name(ctx, old)
    folder, move = _find_file(ctx, old, path)
    if move is None:
        path = folder.routine_files(name_of(path))[0]
        if name_of(path) == old:
            raise UsageError(f"{old} has that name already")
    return _Renaming(old, name_of(path), folder, move)


def _other_users(ctx: Context, renaming: _Renaming) -> list[Context]:
    """Return the other projects whose state must follow the file that is about to move."""
    if renaming.move is None:
        return []
    others = users_of(ctx, renaming.old)[1:]
    return [each for each in others if _has_state(each, renaming.old) and not absence(each.project)]


def _carry_out(
    ctx: Context, renaming: _Renaming, refs: Refs, digests: dict[str, str], *, is_here: bool
) -> list[str]:
    """Rename it in one project. Return the files that named it, and were rewritten."""
    old = renaming.old
    new = renaming.new
    with ctx.store.transaction():  # so no run of it starts meanwhile
        state.require_idle(ctx, old, new)
        if renaming.move and is_here:
            renaming.move.apply()
        rewritten = _rewrite_mentions(ctx, renaming, is_here=is_here)
        refs.make_new()
        if renaming.move and old != new:
            ctx.store.projects.clear_name(ctx.project, new)
        team = team_of_routine(ctx, old)
        state.move_state(ctx, old, new, refs.renamed)
        team.follow_rename(ctx, new)
        state.follow_new_name(ctx.at(ctx.now), digests, old, new)
        state.follow_team_times(ctx.at(ctx.now), new)
    refs.remove_old()
    return rewritten


def _has_state(ctx: Context, name: str) -> bool:
    return bool(ctx.switch(name) or ctx.store.runs.history(ctx.project.id, name, 1))


def _find_file(ctx: Context, old: str, path: str) -> tuple[Folder, files.Move | None]:
    """Return the folder that holds the routine, and the move that is still to be made."""
    library = ctx.library
    new = name_of(path)
    switch = ctx.switch(old)
    folder = library.folder_of(old)
    # Once the project's file has moved, a personal one of the old name shows in its place.
    switch_is_the_projects = switch and not switch.allowed.personal
    is_a_namesake = folder.personal and switch_is_the_projects and library.disk.routine_files(new)
    if folder.routine_files(old) and not is_a_namesake:
        return folder, files.plan_move(folder, old, path)
    if library.generated.routine_files(old):
        raise UsageError(f"'{old}' is a reminder or a loop, and has no file to rename")
    if not library.folder_of(new).routine_files(new):
        raise UsageError(f"neither {old} nor {new} has a file in {ctx.project.routines}")
    return library.folder_of(new), None


def _require_possible(ctx: Context, renaming: _Renaming) -> None:
    old = renaming.old
    new = renaming.new
    state.require_idle(ctx, old, new)
    with Refs.locked(ctx, old, new) as refs:  # which checks the branches
        has_proposals = bool(refs.renamed)
    switch = ctx.enabled_switch(old)
    if switch and has_proposals:
        team_of_routine(ctx, old).check_renaming_proposals()
    if renaming.move:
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
    """Raise if the runs would lose sight of the file, or if the new name is taken."""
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


def _rewrite_mentions(ctx: Context, renaming: _Renaming, *, is_here: bool) -> list[str]:
    """Rename it in other files. `extends` looks only in its own folder, the others in both."""
    old = renaming.old
    new = renaming.new
    library = ctx.at(ctx.now).library
    if not renaming.folder.personal:
        return files.rewrite_mentions(library.disk, old, new, files.NAMING_KEYS)
    in_project = files.rewrite_mentions(library.disk, old, new, ("after", "actions"))
    if not is_here:
        in_project = [str(ctx.project.root / file) for file in in_project]
    return in_project + files.rewrite_mentions(library.personal, old, new, files.NAMING_KEYS)


def _describe(ctx: Context, renaming: _Renaming, rewritten: list[str]) -> Iterator[str]:
    yield f"{renaming.old} is now {renaming.new}, with its switch, history, notes and items."
    if renaming.move:
        target = renaming.move.target
        if target.is_relative_to(ctx.project.routines):
            yield f"Its file is now {os.path.relpath(target)}; commit that."
        else:
            yield f"Its file is now {target}."
    if rewritten:
        yield f"The new name is also in {', '.join(rewritten)}."


def _remarks(ctx: Context, renaming: _Renaming, refs: Refs) -> Iterator[str]:
    """Say where its proposals are now, and what is left for the person to do."""
    old = renaming.old
    new = renaming.new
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
    if ctx.enabled_switch(new):
        for problem in Overviews(ctx).one(new).problems:
            yield f"{new}: {problem}."
    workflow = workflow_file(ctx.project, old)
    if workflow.exists():
        yield f"{workflow} has the old name; delete it, and export {new}."
