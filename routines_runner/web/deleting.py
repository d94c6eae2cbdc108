"""Deleting a routine: the page that says what that does, and its button."""

from starlette.requests import Request
from starlette.responses import Response

from routines_runner.operations import deletion
from routines_runner.web.actions import Done, Nothing, action
from routines_runner.web.rendering import page
from routines_runner.web.site import named_routine


def ask(request: Request) -> Response:
    ctx, name = named_routine(request)
    return page(
        request,
        "delete.html",
        project=ctx.project,
        what=deletion.consequences(ctx, name),
        definition=ctx.library.require(name),
        is_personal=ctx.library.folder_of(name).personal,
    )


@action(Nothing)
def delete(request: Request, _: Nothing) -> Done:
    ctx, name = named_routine(request)
    deletion.require_unneeded(ctx, name)
    copy = deletion.delete(ctx, name)
    return Done(f"Deleted {name}." + (f" A copy is in `{copy}`." if copy else ""), "/")
