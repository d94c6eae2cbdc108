"""The button that puts back what a run changed in the checkout."""

from starlette.requests import Request

from routines_runner.operations import undo
from routines_runner.web.actions import Done, Nothing, action
from routines_runner.web.site import named_run


@action(Nothing)
def put_back(request: Request, _: Nothing) -> Done:
    return Done("\n".join(undo.describe(undo.put_back(*named_run(request)))))
