"""The editor. The file's text is the only state; its rows are another way to change that text."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.definition.loading import Definition
from routines_runner.definition.overrides import Overrides
from routines_runner.definition.problems import Level, Place
from routines_runner.definition.rewriting import obstacle, with_keys_from_the_prompt, with_value
from routines_runner.errors import UsageError
from routines_runner.models.steps import cause_of
from routines_runner.operations import catalog, editing, project_base, tries
from routines_runner.store.context import Context
from routines_runner.views import descriptions, lookup, replays
from routines_runner.views.effects import effect_of
from routines_runner.views.pages import editor, rows, versions
from routines_runner.views.pages.defaults import CHOICES, defaults
from routines_runner.views.pages.diffs import whole_diff
from routines_runner.views.pages.run import ThenAndNow, then_and_now
from routines_runner.web.answers import Done, action, present
from routines_runner.web.rendering import page, render
from routines_runner.web.site import named_project, named_routine, routine_url, site_of

_PLACEHOLDER_NAME = "NAME"
_PRESETS = {
    "Hourly": "hourly",
    "Daily": "daily:09:00",
    "Nightly": "daily:02:00",
    "Weekdays": "weekdays:09:00",
    "Weekly": "weekly:mon:09:00",
    "On demand": "on-demand",
}
_ROWS = (
    *("description", "command", "frequency", "timezone", "engine", "model"),
    *("permissions", "worktree", "budget", "timeout", "allowed_tools"),
)
_FILE = "file"  # a problem that no row has is noted below the text


class Draft(Struct):
    name: str
    text: str
    changes: dict[str, str] = {}  # what was typed in the rows
    crossed: dict[str, str] = {}
    emptied: dict[str, str] = {}
    version: str | None = None  # None for a new file
    file: str = ""

    def __post_init__(self) -> None:
        if self.version is None:  # a file that exists may have spaces around its name
            self.name = self.name.strip()

    def edit(self) -> editor.Edit:
        text = rows.changed(self.text, self.changes, self.crossed, self.emptied)
        return editor.Edit(self.name, text, self.version, self.file)


class Saving(Draft):
    agreed: str | None = None
    apply: bool = False


class Merging(Draft):
    base: str = ""  # the text of `version`
    seen: str = ""  # the version on disk that the dialog showed
    winner: editing.Side = editing.Side.MINE


class Preview(Struct, kw_only=True):
    text: str
    values: dict[str, str] | None  # None while the rows cannot be told from the text
    marked_lines: dict[int, Level] = {}
    html: str
    notes: dict[str, str]  # the HTML below each field that has a problem
    defaults: dict[str, str] | None = None
    digest: str = ""


class SaveAnswer(Done):
    saved: editor.Opened | None = None
    dialog: str | None = None  # what must be agreed to first; then nothing was saved


class MergeAnswer(Done):
    merged: editing.Merged | None = None


class Conflict(Struct):
    theirs: editor.Opened
    dialog: str


def new(request: Request) -> Response:
    projects = site_of(request).projects()
    if not projects:
        raise UsageError("no project is known yet; run `routines web` inside a repository")
    chosen = editor.among(projects, request.query_params.get("project"))
    all_have_a_base = all(project_base.file_of(ctx.library) for ctx in projects)
    text = catalog.starter(projects[0].settings.engine, extends=all_have_a_base)
    text = with_value(text, "description", "")
    return _editor(request, chosen, projects, Draft("", text))


def edit(request: Request) -> Response:
    ctx, name = named_routine(request)
    opened = editor.open_file(ctx.library, name)
    draft = Draft(name, opened.text, version=opened.version, file=opened.file)
    return _editor(request, ctx, [ctx], draft)


@action(Draft)
def preview(request: Request, draft: Draft) -> Preview:
    edit = draft.edit()
    is_held = obstacle(draft.text) is not None
    values = None if is_held else rows.values_in(edit.text)
    try:
        review = _quick_review(named_project(request), edit)
    except UsageError as error:
        note = render("notes.html", refusal=cause_of(error))
        field = "name" if draft.version is None else _FILE
        html = render("preview.html", routine=None)
        return Preview(text=edit.text, values=values, html=html, notes={field: note})
    checked = review.checked
    ctx = checked.ctx
    definition = checked.definition
    routine = None if checked.errors else definition.routine
    html = render(
        "preview.html",
        review=review,
        routine=routine,
        rows_wait=is_held and bool(draft.changes),
        times=editor.next_times(ctx, definition),
        powers=list(descriptions.powers(ctx.project, routine)) if routine else [],
        effect=effect_of(ctx, definition) if routine else None,
    )
    errors_last = (*checked.problems, *checked.errors)  # so that they win a line
    own = [problem for problem in errors_last if problem.file == definition.file]
    return Preview(
        text=edit.text,
        values=values,
        marked_lines={problem.line: problem.level for problem in own},
        html=html,
        notes=_notes(review, edit.text),
        defaults=None if is_held else defaults(checked),
        digest=routine.digest if routine else "",
    )


def _quick_review(ctx: Context, edit: editor.Edit) -> editor.Review:
    return editor.review(ctx, replace(edit, name=edit.name or _PLACEHOLDER_NAME), quick=True)


def _notes(review: editor.Review, text: str) -> dict[str, str]:
    """Word each problem once: below the row that has its key, or else below the file."""
    definition = review.checked.definition
    places = definition.places.items()
    row_at = {place: key for key, place in places if key in _ROWS and place.file == definition.file}
    problems = defaultdict(list)
    for problem in review.checked.problems:
        problems[row_at.get(Place(problem.file, problem.line), _FILE)].append(problem)
    notes = {
        field: render("notes.html", field=field, problems=found, file=definition.file)
        for field, found in problems.items()
    }
    if keys := review.keys_in_the_prompt:
        notes[rows.PROMPT] = render("notes.html", keys=keys, moved=with_keys_from_the_prompt(text))
    return notes


@action(Saving)
def save(request: Request, asked: Saving) -> SaveAnswer:
    ctx = named_project(request)
    try:
        report = editing.save(ctx, asked.edit(), asked.agreed, apply=asked.apply)
    except editing.NotAgreedError as error:
        return SaveAnswer(str(error), dialog=render("before_saving.html", review=error.review))
    done = present(report, routine_url(ctx.project.id, report.result.name))
    return SaveAnswer(done.message, done.go, done.buttons, saved=report.result)


@action(Merging)
def compare(request: Request, asked: Merging) -> Conflict:
    """Return the file as it is on disk now, and how it goes together with the draft."""
    edit = asked.edit()
    theirs = editor.open_again(named_project(request).library, edit)
    clash = editor.Clash.of(asked.base, edit.text, theirs)
    dialog = render(
        "conflict.html",
        file=theirs.file,
        is_gone=theirs.version == editor.GONE,
        overlaps=clash.overlaps,
        theirs=whole_diff(editor.patch(theirs.file, asked.base, theirs.text)),
        overlap=whole_diff(editor.patch(theirs.file, clash.with_theirs, clash.with_mine)),
    )
    return Conflict(theirs, dialog)


@action(Merging)
def merge(request: Request, asked: Merging) -> MergeAnswer:
    ctx = named_project(request)
    report = editing.merge(ctx, asked.edit(), asked.base, asked.seen, asked.winner)
    return MergeAnswer(present(report).message, merged=report.result)


def _editor(
    request: Request, ctx: Context | None, projects: list[Context], draft: Draft
) -> Response:
    return page(
        request,
        "editor.html",
        project=ctx.project if ctx else None,
        projects=projects,
        draft=draft,
        values=rows.values_in(draft.text),
        tried=_named_try(request),
        versions=versions.latest(ctx, draft.name) if ctx and draft.version else [],
        presets=_PRESETS,
        choices=CHOICES,
    )


class Asked(Draft):
    like: str = ""  # a past run, or none for today's work
    force: bool = False
    sandbox: bool = False


class Offer(Struct):
    dialog: str


class Started(Struct):
    run: str


@action(Draft)
def offer_try(request: Request, draft: Draft) -> Offer:
    ctx = named_project(request)
    routine = _valid(ctx, draft).valid()
    past = editor.past_runs(ctx, routine.name)
    price = descriptions.about_the_price(routine, ctx.settings)
    return Offer(render("try_offer.html", routine=routine, past=past, about_the_price=price))


@action(Asked)
def start_try(request: Request, asked: Asked) -> Started:
    ctx = named_project(request)
    options = tries.TryOptions(
        like=[replays.named_run(ctx, asked.like)] if asked.like else (),
        force=asked.force,
        overrides=Overrides(sandbox=asked.sandbox),
    )
    return Started(tries.start(ctx, _valid(ctx, asked), options).id)


def _valid(ctx: Context, draft: Draft) -> Definition:
    checked = _quick_review(ctx, draft.edit()).checked
    checked.require_valid()
    return checked.definition


def _named_try(request: Request) -> ThenAndNow | None:
    """Return the try in the page's address, which so comes up to date with the rest of the page."""
    site = site_of(request)
    run_id = request.query_params.get("try", "")
    found = lookup.project_and_run(site.store, site.settings(), run_id)
    if found is None:
        return None
    ctx, run = found
    return then_and_now(ctx, run) if run.is_try else None
