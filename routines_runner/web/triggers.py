"""The two routes that need no login: each has a credential of its own, which opens nothing else."""

from urllib.parse import parse_qs

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from routines_runner.errors import JSON_ERRORS, UsageError
from routines_runner.operations import access
from routines_runner.system import clock
from routines_runner.web.site import read_body, run_url, site_of

_FIRE_BYTES = 1_000_000  # the longest text, with each character escaped
_WEBHOOK_BYTES = 5_000_000


class _Fire(msgspec.Struct):
    text: str | None = None


async def fire(request: Request) -> Response:
    site = site_of(request)
    headers = request.headers
    scheme, _, token = headers.get("authorization", "").partition(" ")
    ctx, name = await run_in_threadpool(
        access.by_token,
        site.store,
        site.settings(),
        clock.now(),
        request.path_params["id"],
        token.strip() if scheme.lower() == "bearer" else "",
    )
    text = _text_of(await read_body(request, _FIRE_BYTES))
    key = headers.get("idempotency-key")
    run = await run_in_threadpool(access.fire, ctx, name, text, key)
    return JSONResponse(
        {
            "type": "routine_fire",
            "claude_code_session_id": run.id,
            "claude_code_session_url": site.address + run_url(run.id),
        }
    )


async def github(request: Request) -> Response:
    return await run_in_threadpool(_deliver, request, await read_body(request, _WEBHOOK_BYTES))


def _text_of(body: bytes) -> str | None:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig").strip() or "{}", type=_Fire).text
    except JSON_ERRORS as error:
        raise UsageError(f'{error}; send no body, or JSON such as {{"text": "..."}}') from None


def _deliver(request: Request, body: bytes) -> Response:
    site = site_of(request)
    headers = request.headers
    signature = headers.get("x-hub-signature-256", "")
    ctx = access.by_signature(
        site.store, site.settings(), clock.now(), request.path_params["id"], body, signature
    )
    if "x-github-event" not in headers:
        raise UsageError("the X-GitHub-Event header is missing")
    if headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    delivery = headers.get("x-github-delivery")
    receipt = access.deliver(ctx, headers["x-github-event"], delivery, body)
    # GitHub marks a delivery as failed by its status, and offers to send it again.
    return JSONResponse(msgspec.to_builtins(receipt), 429 if receipt.refused else 200)
