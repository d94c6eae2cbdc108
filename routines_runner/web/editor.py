"""The editor. The file's text is the only state; its rows are another way to change that text."""

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.context import Context
from routines_runner.definition.document import parse_document
from routines_runner.definition.rewriting import written_values
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.operations import descriptions, routine_files
from routines_runner.operations.pages import editor, project_in_mind
from routines_runner.reports.overview import describe_drift, describe_excess
from routines_runner.web.actions import Done, action
from routines_runner.web.rendering import page, render
from routines_runner.web.site import named_project, named_routine, routine_url, site_of

_PLACEHOLDER_NAME = "new routine"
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
    changes: dict[str, str] = {}
    version: str | None = None  # None for a new file

    def __post_init__(self) -> None:
        if self.version is None:  # a file that exists may have spaces around its name
            self.name = self.name.strip()


class Preview(Struct):
    text: str
    values: dict[str, str]
    faulty_lines: list[int]
    html: str


def new(request: Request) -> Response:
    projects = site_of(request).projects()
    if not projects:
        raise UsageError("no project is known yet; run `routines web` inside a repository")
    chosen = project_in_mind.among(projects, request.query_params.get("project"))
    text = editor.changed(routine_files.STARTER, {"description": ""})
    return _editor(request, chosen, projects, Draft("", text))


def edit(request: Request) -> Response:
    ctx, name = named_routine(request)
    opened = editor.open_file(ctx.library, name)
    return _editor(request, ctx, [ctx], Draft(name, opened.text, version=opened.version))


@action(Draft)
def preview(request: Request, draft: Draft) -> Preview:
    ctx, text = named_project(request), editor.changed(draft.text, draft.changes)
    name, is_new, bad_name = draft.name or _PLACEHOLDER_NAME, draft.version is None, None
    try:
        definition = editor.review(ctx.library, name, text, is_new=is_new)
    except UsageError as error:
        bad_name, definition = str(error), None
    routine = definition and definition.routine
    html = render(
        "preview.html",
        bad_name=bad_name,
        definition=definition,
        times=editor.next_times(ctx, definition) if definition else [],
        powers=list(descriptions.powers(ctx.project, routine)) if routine else [],
    )
    lines = [p.line for p in definition.errors if p.file == definition.file] if definition else []
    values = written_values(text) | {editor.PROMPT: parse_document(text, "").body}
    return Preview(text, values, lines, html)


@action(Draft)
def save(request: Request, draft: Draft) -> Done:
    ctx, text = named_project(request), editor.changed(draft.text, draft.changes)
    saved = editor.save(ctx, draft.name, text, draft.version)
    lines = [f"Saved {saved.file}. Commit it when you are ready."]
    if switch := ctx.enabled_switch(saved.name):
        lines += filter(None, [d(switch, saved.valid()) for d in (describe_drift, describe_excess)])
    else:
        lines.append("It is off until you switch it on.")
    return Done("\n".join(lines), routine_url(ctx.project.id, saved.name))


def _editor(
    request: Request, ctx: Context | None, projects: list[Context], draft: Draft
) -> Response:
    return page(
        request,
        "editor.html",
        project=ctx and ctx.project,
        projects=projects,
        draft=draft,
        presets=_PRESETS,
        engines=[(name, name) for name in ENGINES if name != "command"],
    )
