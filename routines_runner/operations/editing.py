"""Save the editor's text. It asks before a save holds anything, and destroys no other version."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.steps import cause_of
from routines_runner.operations import routine_files, switches
from routines_runner.operations.authority import Seen, require_a_person
from routines_runner.store.context import Context
from routines_runner.system import clock, locks, paths
from routines_runner.system.files import write_atomically
from routines_runner.views.effects import WayToApply, effect_of
from routines_runner.views.forecasts import Forecast
from routines_runner.views.pages import editor, versions
from routines_runner.views.pages.editor import GONE, Edit, Opened, Review
from routines_runner.views.report import Line, Report


class NotAgreedError(RoutinesError):
    """Nothing was saved, since the person has yet to read the review."""

    def __init__(self, review: Review) -> None:
        super().__init__("nothing is saved until you agree to what it does")
        self.review = review


class Side(StrEnum):
    MINE = "mine"
    THEIRS = "theirs"


class Merged(Struct, frozen=True):
    text: str
    theirs: Opened  # what that text is now an edit of


def save(ctx: Context, edit: Edit, agreed: str | None, *, apply: bool = False) -> Report[Opened]:
    """Write the text, and with `apply` take the step of each forecast.

    `agreed` is the `doubts` of the review that the person has read. With None, nobody is asked.
    """
    review = editor.review(ctx, edit)  # before the lock, as it can take seconds
    with locks.locked(paths.state_folder() / "editor.lock"):
        on_disk = _unchanged(ctx.at(ctx.now), edit)
        review.checked.require_valid()
        if review.doubts and (apply or agreed is not None) and agreed != review.doubts:
            raise NotAgreedError(review)
        _write(ctx, edit, review, on_disk)
    definition = review.checked.definition
    ctx = ctx.at(ctx.now)
    saved = Opened.of(definition.name, definition.file, review.file.read_bytes())
    lines: list[Line] = [f"Saved {definition.file}."]
    for forecast in review.forecasts:
        lines += _apply(ctx, forecast) if apply and forecast.step else [forecast.sentence]
    effect = effect_of(ctx.at(ctx.now), definition)
    lines += routine_files.what_is_left(ctx, definition.name, effect)
    return Report(saved, lines)


def _unchanged(ctx: Context, edit: Edit) -> Opened | None:
    """Return the file that is being edited, or None for a new one. Raise if it has changed."""
    if edit.version is None:
        return None
    on_disk = editor.open_again(ctx.library, edit)
    if on_disk.version != edit.version and on_disk.text != edit.text:
        raise UsageError(f"{on_disk.file} changed on disk after you opened it; nothing is saved")
    return on_disk


def _write(ctx: Context, edit: Edit, review: Review, on_disk: Opened | None) -> None:
    if on_disk is None:
        routine_files.add(ctx, {edit.name: edit.text})
    elif on_disk.version == GONE:
        if review.checked.definition.valid().personal:
            require_a_person(ctx.store, "change a personal routine")
        routine_files.write_new(review.file, edit.text)
    else:
        routine_files.replace(ctx, edit.name, edit.text)


def _apply(here: Context, forecast: Forecast) -> Iterator[Line]:
    """Take a forecast's step. One that fails undoes neither the save nor the other steps."""
    ctx = Context.of(here.store, forecast.project, here.settings, clock.now())
    name = forecast.routine
    try:
        if forecast.step is WayToApply.DISABLE:
            yield from switches.disable(ctx, name).lines
            return
        options = switches.EnableOptions(keep_last=True)
        report = switches.enable(ctx, name, Seen(forecast.seen), options)
    except RoutinesError as error:
        yield f"{forecast.sentence} Applying it failed: {cause_of(error)}."
        return
    warmup = ", starting with a warmup run" if report.result.warmup else ""
    yield f"{name} follows the new text{warmup}."


def merge(ctx: Context, edit: Edit, base: str, seen: str, winner: Side) -> Report[Merged]:
    """Merge the text with the file, whose version the person has `seen`. This saves nothing.

    Where the two overlap, the winner's lines count, and the other text is kept as a copy.
    """
    theirs = editor.open_again(ctx.library, edit)
    if theirs.version != seen:
        raise UsageError(f"{theirs.file} has changed on disk once more; nothing is saved")
    clash = editor.Clash.of(base, edit.text, theirs)
    if not clash.overlaps:
        return Report(Merged(clash.with_mine, theirs))
    if winner is Side.MINE:
        text = clash.with_mine
        loser = _keep_a_copy(ctx, edit.name, theirs.text, "The version that was on disk")
    else:
        text = clash.with_theirs
        loser = _keep_a_copy(ctx, edit.name, edit.text, "Your version")
    return Report(Merged(text, theirs), [loser])


def _keep_a_copy(ctx: Context, name: str, text: str, whose: str) -> str:
    folder = versions.folder_of(ctx, name)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / f"{ctx.now:%Y%m%d-%H%M%S-%f}.md", text.encode(), durable=True)
    return f"{whose} is kept in the editor, under Earlier versions."
