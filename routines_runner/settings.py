"""The user's `config.toml`."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from routines_runner.errors import UsageError
from routines_runner.system import paths
from routines_runner.system.secrets import VARIABLE_NAME

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
DESKTOP = "desktop"


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A part of the file. Unknown keys are errors, or a misspelt limit would mean no limit."""


class EngineSettings(_Section, frozen=True):
    executable: str | None = None


class Price(_Section, frozen=True):
    """What a model costs, in US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None  # or it costs as much as other input


class Retention(_Section, frozen=True):
    logs: Count = 200
    days: Annotated[int, Meta(ge=1, le=36_500)] = 90


EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # each with an address that reaches it


def address_of(host: str, port: int) -> str:
    host = EVERY_INTERFACE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Web(_Section, frozen=True):
    enabled: bool = False
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 7683
    public_url: Annotated[str, Meta(pattern=r"^https?://[\w.-]+(:\d{1,5})?/?$")] | None = None
    fires_per_hour: Count = 60

    def page_of_run(self, run_id: str) -> str | None:
        """Return a link to a run, if the view is always there. `public_url` serves no pages."""
        if not (self.enabled and self.port):
            return None
        return f"{address_of(self.host, self.port)}/runs/{run_id}"


class Fleet(_Section, frozen=True):
    address: str
    namespace: str = "default"
    tls: bool = False
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    api_key: str | None = None
    heartbeat_timeout: Annotated[float, Meta(ge=20)] = 60  # seconds; an agent needs 12 to stop
    remotes: tuple[str, ...] = ()


class Settings(_Section, frozen=True):
    engine: str = "claude"
    max_parallel: Count = 8
    max_events_per_hour: Count = 120
    daily_budget: Annotated[float, Meta(gt=0)] | None = None
    outbound: bool = True
    sandbox: bool = False
    heartbeat_url: Annotated[str, Meta(pattern="^https?://")] | None = None
    alerts: tuple[str, ...] | None = None
    channels: dict[str, str] = {}
    env: dict[str, str] = {}
    engines: dict[str, EngineSettings] = {}
    prices: dict[str, Price] = {}  # by model, or by a pattern with one `*`
    retention: Retention = Retention()
    web: Web = Web()
    fleet: Fleet | None = None

    def __post_init__(self) -> None:
        for name, value in self.env.items():
            if not VARIABLE_NAME.fullmatch(name) or "\0" in value:
                raise ValueError(f"[env] cannot set {name!r}; use letters, digits and _, and text")
        for channel in self.alerts or ():
            if not self.has_channel(channel):
                raise ValueError(f"`alerts` names '{channel}', which is not under [channels]")

    def has_channel(self, name: str) -> bool:
        return name == DESKTOP or name in self.channels


def load_settings() -> Settings:
    """Read `config.toml`, or return the defaults if there is none."""
    file = paths.config_file()
    try:
        return msgspec.toml.decode(file.read_text(encoding="utf-8-sig"), type=Settings)
    except FileNotFoundError:
        return Settings()
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise UsageError(f"{file}: {error}") from error


def reload_settings(last_good: Settings) -> Settings:
    """Read `config.toml` again, or return `last_good` if it is invalid.

    A long-lived process must outlast a half-finished edit of the file.
    """
    try:
        return load_settings()
    except UsageError:
        return last_good
