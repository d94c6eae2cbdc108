"""The inbox's page, and what the buttons of its cards do."""

from msgspec import Struct
from msgspec.structs import asdict, replace
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.models.replies import Speaker
from routines_runner.operations import glancing, inbox, memory, verbs
from routines_runner.store.context import Context
from routines_runner.views.pages.inbox import inbox_page
from routines_runner.web.actions import Said
from routines_runner.web.answers import Done, Nothing, action, open_run, present
from routines_runner.web.rendering import page
from routines_runner.web.site import named_project, number, site_of


class Yes(Struct):
    note: str = ""
    text: str | None = None  # in place of a draft's or an action's own


class No(Struct):
    reason: str = ""


def all_inboxes(request: Request) -> Response:
    projects = site_of(request).projects()
    notices = glancing.at_proposals(projects)
    shown = inbox_page(projects, number(request, "page"))
    return page(request, "inbox.html", notices=notices, **asdict(shown))


@action(Yes)
def accept(request: Request, yes: Yes) -> Done:
    ctx, entry_id = _named_entry(request)
    options = verbs.Options(note=yes.note.strip() or None, text=yes.text)
    return present(verbs.accept(ctx, entry_id, options=options))


@action(No)
def reject(request: Request, no: No) -> Done:
    ctx, entry_id = _named_entry(request)
    report = verbs.reject(ctx, entry_id, options=verbs.Options(reason=no.reason))
    return present(replace(report, failed=False))  # to leave a file alone is no refusal


@action(Said)
def reply(request: Request, said: Said) -> Done:
    """Reply to one entry, of the several that its run may have."""
    to = verbs.recipient(*_named_entry(request))
    if said.keep:
        return present(memory.add_guidance(to.ctx, to.run.routine, Speaker.OWNER, said.text))
    return open_run(verbs.reply(to, Speaker.OWNER, said.text))


@action(Nothing)
def mark_read(request: Request, _: Nothing) -> Done:
    return present(verbs.mark_read(*_named_entry(request)))


@action(Nothing)
def mark_all_read(request: Request, _: Nothing) -> Done:
    return present(inbox.mark_all_read(site_of(request).projects()))


def _named_entry(request: Request) -> tuple[Context, str]:
    return named_project(request), request.path_params["entry"]
