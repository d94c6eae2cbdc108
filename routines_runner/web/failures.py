"""Errors as answers: a page for a person, and the shape of Anthropic's API for a program."""

import sys
import traceback
from collections.abc import Sequence

from msgspec import to_builtins
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from routines_runner.errors import (
    RoutinesError,
    StoreError,
    TooLargeError,
    TooManyError,
    UsageError,
)
from routines_runner.models.steps import Step, StepError, cause_of
from routines_runner.operations.access import NotAuthenticatedError
from routines_runner.system.text import clean
from routines_runner.web.answers import buttons_for
from routines_runner.web.rendering import render

_STATUSES: dict[type[Exception], int] = {
    NotAuthenticatedError: 401,
    TooLargeError: 413,
    TooManyError: 429,
    UsageError: 400,
    StoreError: 503,
    RoutinesError: 409,
}
_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    503: "overloaded_error",
}


def api_error(status: int, message: str, **more: object) -> Response:
    error = {"type": _TYPES.get(status, "invalid_request_error"), "message": clean(message)}
    return JSONResponse({"type": "error", "error": error, **more}, status)


def refusal(request: Request, status: int, message: str, steps: Sequence[Step] = ()) -> Response:
    if request.scope["path"].startswith("/v1/"):
        return api_error(status, message)
    if request.method != "GET":
        return api_error(status, message, buttons=to_builtins(buttons_for(steps)))
    return HTMLResponse(render("refusal.html", status=status, message=message), status)


def failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        no_route = error.detail == "Not Found"
        message = "there is nothing at this address" if no_route else error.detail
        return refusal(request, error.status_code, message)
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    message = cause_of(error)
    steps = [error.step] if isinstance(error, StepError) else []
    if status >= 500 and request.scope["path"].startswith("/v1/"):
        message = "the runner cannot take requests now"  # its paths are no business of a caller
    elif status == 500 and not isinstance(error, OSError):
        message = "something went wrong in routines itself; its terminal or daemon.log says what"
    if status >= 500:
        traceback.print_exception(error, file=sys.stderr)
    response = refusal(request, status, message, steps)
    if isinstance(error, TooManyError):
        response.headers["Retry-After"] = str(error.retry_after)
    return response
