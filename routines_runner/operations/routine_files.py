"""Create, rewrite and delete routine files. None of this enables anything."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from routines_runner.definition.chains import ANY, follows
from routines_runner.definition.library import Library
from routines_runner.definition.line_ends import encoded_like
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError
from routines_runner.models.actions import StartRoutine
from routines_runner.models.outcomes import Status
from routines_runner.models.records import Proposal
from routines_runner.models.routine import After
from routines_runner.models.runs import Run
from routines_runner.operations import manual_runs, switches
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.proposals.branch import pending_proposals, refresh_proposals
from routines_runner.store.context import Context
from routines_runner.system import paths
from routines_runner.system.files import write_atomically
from routines_runner.views import checks, drafts
from routines_runner.views.effects import Effect, effect_of
from routines_runner.views.files import bytes_of, file_for, file_of, free_file_for, users_of
from routines_runner.views.lookup import project_label, routine_name
from routines_runner.views.report import Report


def create(ctx: Context, name: str, text: str) -> Report[Definition]:
    """Write a new routine, unless the text has an error."""
    definition = drafts.definition_of(ctx, file_for(ctx.library, name), text)
    definition.valid()
    add(ctx, {name: text})
    return _saved(registered(ctx), definition)


def update(ctx: Context, name: str, text: str) -> Report[Definition]:
    """Replace a routine's text, unless the new one has an error."""
    definition = drafts.definition_of(ctx, file_of(ctx.library, name), text)
    definition.valid()
    replace(ctx, name, text)
    return _saved(registered(ctx), definition)


def add(ctx: Context, texts: Mapping[str, str]) -> list[Path]:
    """Create routines by name, switched off. If one name cannot be used, none is written."""
    files = files_for(ctx, texts)
    for file, text in files.items():
        write_new(file, text)
    return list(files)


def files_for(ctx: Context, texts: Mapping[str, str]) -> dict[Path, str]:
    """Return each text under the file that it would get. Raise if a name cannot be used."""
    return {free_file_for(ctx, name): text for name, text in texts.items()}


def write_new(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as new:
        new.write(text)


def file_to_change(ctx: Context, name: str) -> Path:
    if ctx.library.folder_of(name).personal:  # a run is about one project, and this is of all
        require_a_person(ctx.store, "change a personal routine")
    return file_of(ctx.library, name)


def replace(ctx: Context, name: str, text: str) -> None:
    """Write a routine's file anew. It keeps its line ends, its mark and its mode."""
    file = file_to_change(ctx, name)
    old = bytes_of(ctx.library, name)
    target = file.resolve()
    folder = ctx.library.folder_of(name).folder.resolve()
    if not any(map(target.is_relative_to, (ctx.project.root, folder))):
        raise UsageError(f"{file} links to a file outside the project; edit that one by hand")
    mode = target.stat().st_mode & 0o777
    write_atomically(target, encoded_like(old, text), mode=mode, durable=True)


def _saved(ctx: Context, definition: Definition) -> Report[Definition]:
    ctx = ctx.at(ctx.now)
    effect = effect_of(ctx, definition)
    lines = [f"Saved {definition.file}."]
    for advice in filter(None, (effect.drift, effect.excess)):
        lines.append(f"{advice[0].upper()}{advice[1:]}.")
    lines += what_is_left(ctx, definition.name, effect)
    return Report(definition, lines, warnings=[str(problem) for problem in definition.problems])


def what_is_left(ctx: Context, name: str, effect: Effect) -> Iterator[str]:
    """Say what is left to do after a save, other than to apply it."""
    if ctx.library.folder_of(name).personal:
        known = ctx.store.projects.all()
        others = [user for user in users_of(ctx, name)[1:] if user.enabled_switch(name)]
        if others:
            labels = ", ".join(project_label(other.project, known) for other in others)
            yield f"It is on in {labels} too, where it has a switch of its own."
    elif effect.awaits and not (effect.drift or effect.excess):
        yield f"Automatic runs use this text once {effect.awaits}."
    elif ctx.project.git_dir:
        yield "Commit it when you are ready."
    if not effect.is_on:
        yield "It is off until you switch it on."


class Consequences(Struct, frozen=True):
    """What deleting a routine would do."""

    obstacles: list[str]
    on_in: list[Context]
    has_token: bool
    waiting: list[Run]  # these are cancelled
    running: list[Run]  # these finish
    proposals: list[Proposal]  # these stay
    uncovered: str | None  # a personal file that then gets the name


def consequences_of_deleting(ctx: Context, name: str) -> Consequences:
    file = file_of(ctx.library, name)
    users = users_of(ctx, name)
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
    file = file_of(ctx.library, name)
    name = routine_name(ctx, name)
    users = users_of(ctx, name)
    return list(dict.fromkeys(o for user in users for o in _obstacles(user, name, file)))


def require_unneeded(ctx: Context, name: str) -> None:
    if obstacles := needed_by(ctx, name):
        raise UsageError(f"{name} is not deleted, as {obstacles[0]}")


def delete(ctx: Context, name: str) -> Report[Path | None]:
    """Delete a routine's file. The result is where a copy is kept, since git may have none.

    Its history, logs and proposals stay. Its token and its waiting runs end, or they would start
    a later routine of the same name.
    """
    file = file_to_change(ctx, name)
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
            fix = f"enable {other} again, or disable it"
            found.append(f"{other} was enabled to run after it; {fix}")
    return [*found, *_actions_that_start(library, name)]


def _actions_that_start(library: Library, name: str) -> Iterator[str]:
    for other in library.written_names():
        routine = library.require(other).routine
        if other == name or routine is None:
            continue
        for called, action in routine.actions.items():
            if isinstance(action, StartRoutine) and folded(action.trigger) == folded(name):
                yield f"{other} starts it with the action {called}; change `actions` there"


def _names(name: str, follower: str, afters: tuple[After, ...]) -> bool:
    return any(after.routine != ANY and follows(follower, after, name) for after in afters)


def _keep_a_copy(ctx: Context, name: str, file: Path) -> Path | None:
    """Copy the file to the state folder. A link needs no copy, since its target stays."""
    if file.is_symlink() or not file.is_file():
        return None
    copy = paths.state_folder("deleted") / f"{name}.{ctx.now:%Y%m%d-%H%M%S-%f}.md"
    write_atomically(copy, file.read_bytes(), durable=True)
    return copy
