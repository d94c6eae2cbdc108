"""The editor. The file's text is the only state; its rows are another way to change that text."""

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.definition.loading import Definition
from routines_runner.definition.overrides import Overrides
from routines_runner.definition.problems import Level
from routines_runner.definition.rewriting import obstacle, with_value
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.operations import catalog, project_base, routine_files, tries
from routines_runner.store.context import Context
from routines_runner.views import descriptions, drafts, lookup, replays
from routines_runner.views.effects import effect_of
from routines_runner.views.pages import editor, rows
from routines_runner.views.pages.diffs import whole_diff
from routines_runner.views.pages.run import ThenAndNow, then_and_now
from routines_runner.views.switches import version_of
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


class Draft(Struct):
    name: str
    text: str
    changes: dict[str, str] = {}  # what was typed in the rows
    crossed: dict[str, str] = {}
    emptied: dict[str, str] = {}
    version: str | None = None  # None for a new file

    def __post_init__(self) -> None:
        if self.version is None:  # a file that exists may have spaces around its name
            self.name = self.name.strip()

    def whole_text(self) -> str:
        return rows.changed(self.text, self.changes, self.crossed, self.emptied)

    def reviewed(self, ctx: Context) -> drafts.Checked:
        name = self.name or _PLACEHOLDER_NAME
        file = editor.file_for(ctx.library, name, is_new=self.version is None)
        return drafts.review(ctx, file, self.whole_text(), quick=True)


class Preview(Struct):
    text: str
    values: dict[str, str] | None  # None while the rows cannot be told from the text
    marked_lines: dict[int, Level]
    html: str


class SaveAnswer(Done):
    name: str = ""
    version: str = ""
    dialog: str | None = None  # for what must not go unread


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
    return _editor(request, chosen, projects, Draft("", text), None)


def edit(request: Request) -> Response:
    ctx, name = named_routine(request)
    opened = editor.open_file(ctx.library, name)
    draft = Draft(name, opened.text, version=opened.version)
    return _editor(request, ctx, [ctx], draft, opened.file)


@action(Draft)
def preview(request: Request, draft: Draft) -> Preview:
    text = draft.whole_text()
    is_held = obstacle(draft.text) is not None
    values = None if is_held else rows.values_in(text)
    try:
        review = draft.reviewed(named_project(request))
    except UsageError as error:
        html = render("preview.html", review=None, bad_name=str(error))
        return Preview(text, values, {}, html)
    ctx = review.ctx
    definition = review.definition
    routine = None if review.errors else definition.routine
    html = render(
        "preview.html",
        review=review,
        routine=routine,
        rows_wait=is_held and bool(draft.changes),
        times=editor.next_times(ctx, definition),
        powers=list(descriptions.powers(ctx.project, routine)) if routine else [],
        effect=effect_of(ctx, definition) if routine else None,
    )
    errors_last = (*review.problems, *review.errors)  # so that they win a line
    own = [problem for problem in errors_last if problem.file == definition.file]
    return Preview(text, values, {problem.line: problem.level for problem in own}, html)


@action(Draft)
def save(request: Request, draft: Draft) -> SaveAnswer:
    ctx = named_project(request)
    review, report = routine_files.save(ctx, draft.name, draft.whole_text(), draft.version)
    saved = report.result
    name = saved.definition.name
    url = routine_url(ctx.project.id, name)
    dialog = None
    if review.problems or saved.effect.drift or saved.effect.excess:
        dialog = render(
            "saved.html",
            review=review,
            effect=saved.effect,
            lines=saved.advice,
            url=url,
            seen=version_of(saved.definition.valid()),
        )
    version = editor.open_file(ctx.at(ctx.now).library, name).version
    return SaveAnswer(present(report).message, url, name=name, version=version, dialog=dialog)


@action(Draft)
def compare(request: Request, draft: Draft) -> Conflict:
    """Return the file as it is on disk now, and what saving the draft would do to it."""
    theirs = editor.open_again(named_project(request).library, draft.name)
    diff = whole_diff(theirs.diff_to(draft.whole_text()))
    is_gone = theirs.version == editor.GONE
    return Conflict(theirs, render("conflict.html", diff=diff, file=theirs.file, is_gone=is_gone))


def _editor(
    request: Request, ctx: Context | None, projects: list[Context], draft: Draft, file: str | None
) -> Response:
    return page(
        request,
        "editor.html",
        project=ctx.project if ctx else None,
        projects=projects,
        draft=draft,
        file=file,
        values=rows.values_in(draft.text),
        tried=_named_try(request),
        presets=_PRESETS,
        engines=[(name, name) for name in ENGINES if name != "command"],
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
    review = draft.reviewed(ctx)
    review.require_valid()
    return review.definition


def _named_try(request: Request) -> ThenAndNow | None:
    """Return the try in the page's address, which so comes up to date with the rest of the page."""
    site = site_of(request)
    run_id = request.query_params.get("try", "")
    found = lookup.project_and_run(site.store, site.settings(), run_id)
    if found is None:
        return None
    ctx, run = found
    return then_and_now(ctx, run) if run.is_try else None
