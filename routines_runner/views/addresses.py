"""Where the web view and its trigger routes are."""

from pathlib import Path

from routines_runner.settings import Web, address_of
from routines_runner.store.context import Context
from routines_runner.store.credentials import FireToken, Webhook
from routines_runner.system import locks, paths

FIRE_PATH = "/v1/claude_code/routines/{id}/fire"
WEBHOOK_PATH = "/v1/github/{id}"


def lock_file() -> Path:
    """Return the file that the server locks, and writes its address in."""
    return paths.state_folder() / "web.lock"


def running_at() -> str | None:
    return (lock_file().read_text() or None) if locks.is_locked(lock_file()) else None


def address_for_callers(web: Web) -> str:
    return (web.public_url or running_at() or address_of(web.host, web.port)).rstrip("/")


def url_of(ctx: Context, credential: FireToken | Webhook) -> str:
    path = FIRE_PATH if isinstance(credential, FireToken) else WEBHOOK_PATH
    return address_for_callers(ctx.settings.web) + path.format(id=credential.id)
