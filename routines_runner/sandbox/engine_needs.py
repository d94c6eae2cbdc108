"""What each agent CLI needs inside the sandbox. Paths start from the home folder."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from routines_runner.engines import ENGINES
from routines_runner.engines.base import home_in
from routines_runner.engines.claude import HOW_TO_GIVE_A_TOKEN
from routines_runner.system.environment import matches_any


class Needs(Struct, frozen=True):
    hosts: tuple[str, ...] = ()
    renewal_hosts: tuple[str, ...] = ()  # where it renews its login, which it must ask leave to do
    unneeded_hosts: tuple[str, ...] = ()  # it asks for them by itself, and does well without
    settings: tuple[str, ...] = ()  # it may read these
    endpoint_files: tuple[str, ...] = ()  # the settings that can name another endpoint
    login: str | None = None
    renewal_lock: str | None = None  # a folder that it makes while it renews the login
    tokens_work_once: bool = True  # renewing a token voids every copy of it
    logs_in_by_provider: bool = False
    how_to_log_in: str = ""  # so that the sandbox gets it
    sessions: str | None = None  # a pattern, with {id} where a session's id is
    id_length: int | None = None  # how much of the id that is
    env: dict[str, str] = {}  # {kept} is a folder that the routine keeps, and {tmp} one that goes


def _in(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for name in names.split())


_OPENCODE_CONFIG = _in(".config/opencode", "opencode.json opencode.jsonc config.json")

NEEDS = {
    "command": Needs(),
    "claude": Needs(
        hosts=("api.anthropic.com",),
        renewal_hosts=("platform.claude.com", "console.anthropic.com"),
        settings=(
            ".claude.json",
            *_in(".claude", "settings.json CLAUDE.md agents commands hooks plugins rules skills"),
        ),
        endpoint_files=(".claude/settings.json",),
        login=".claude/.credentials.json",
        renewal_lock=".claude/.oauth_refresh.lock",
        how_to_log_in=HOW_TO_GIVE_A_TOKEN,
        sessions=".claude/projects/*/{id}.jsonl",
        env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_TMPDIR": "{tmp}"},
    ),
    "codex": Needs(
        hosts=("api.openai.com", "chatgpt.com"),
        renewal_hosts=("auth.openai.com",),
        unneeded_hosts=("ab.chatgpt.com",),
        settings=(".agents/skills", *_in(".codex", "config.toml AGENTS.md prompts rules")),
        endpoint_files=(".codex/config.toml",),
        login=".codex/auth.json",
        how_to_log_in=(
            'set `cli_auth_credentials_store = "file"` in its config.toml and run `codex login`, '
            "or run `routines secret set CODEX_API_KEY`"
        ),
        sessions=".codex/sessions/*/*/*/rollout-*-{id}.jsonl",
    ),
    "gemini": Needs(
        hosts=tuple(
            f"{service}.googleapis.com"
            for service in ("generativelanguage", "cloudcode-pa", "aiplatform", "oauth2")
        ),
        unneeded_hosts=("play.googleapis.com",),
        settings=_in(
            ".gemini",
            "settings.json .env google_accounts.json GEMINI.md commands extensions policies skills",
        ),
        endpoint_files=(".gemini/.env",),
        login=".gemini/oauth_creds.json",
        tokens_work_once=False,
        how_to_log_in="run `routines secret set GEMINI_API_KEY`",
        sessions=".gemini/tmp/*/chats/session-*-{id}.json*",
        id_length=8,
        env={"GEMINI_SANDBOX": "false"},  # its own cannot start inside another
    ),
    "opencode": Needs(
        hosts=(
            *("opencode.ai", "models.dev", "api.anthropic.com", "api.openai.com"),
            *("openrouter.ai", "generativelanguage.googleapis.com"),
        ),
        unneeded_hosts=("registry.npmjs.org",),  # for the types that a plugin's author may want
        settings=(
            *_OPENCODE_CONFIG,
            *_in(".config/opencode", "AGENTS.md package.json package-lock.json node_modules"),
            *_in(".config/opencode", "agent agents command commands plugin plugins skill skills"),
        ),
        endpoint_files=_OPENCODE_CONFIG,
        login=".local/share/opencode/auth.json",
        logs_in_by_provider=True,
        how_to_log_in="run `opencode auth login`, or list its key's variable under `secrets`",
        # All its sessions are in one database, so the routine keeps one of its own.
        env={"OPENCODE_DB": "{kept}/opencode.db", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
    ),
}

# The variable that moves each of these elsewhere, and the part of the path that it stands for.
_MOVED_BY = {
    ".claude.json": ("CLAUDE_CONFIG_DIR", ""),
    ".claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    ".codex": ("CODEX_HOME", ".codex"),
    ".gemini": ("GEMINI_CLI_HOME", ""),
    ".config": ("XDG_CONFIG_HOME", ".config"),
    ".local/share": ("XDG_DATA_HOME", ".local/share"),
}
FOLDER_VARIABLES = frozenset(variable for variable, _ in _MOVED_BY.values())
_ENDPOINT = re.compile(r"""base_?url["']?\s*[:=]\s*["']?(https?://[^\s"']+)""", re.IGNORECASE)


def real_path(name: str, env: Mapping[str, str]) -> Path:
    """Return where the person keeps what is at `name` in a home folder, given their variables."""
    for start, (variable, part) in _MOVED_BY.items():
        if Path(name).is_relative_to(start) and env.get(variable):
            return Path(env[variable]) / Path(name).relative_to(part)
    return home_in(env) / name


def has_login_file(engine: str, env: Mapping[str, str]) -> bool:
    """Return whether the person's login is in a file. One beside a keychain's is left over."""
    name = NEEDS[engine].login
    if not (name and real_path(name, env).is_file()):
        return False
    return not ENGINES[engine].keeps_login_in_keychain(env)


def hosts_of(engine: str, env: Mapping[str, str]) -> list[str]:
    """Return its maker's hosts, and the endpoints that its variables and settings name."""
    needs = NEEDS[engine]
    logins = ENGINES[engine].login_variables
    texts = [f"{name}={value}" for name, value in env.items() if matches_any(name, logins)]
    texts.append(text_of(needs.endpoint_files, env))
    endpoints = _ENDPOINT.findall("\n".join(texts))
    return [*needs.hosts, *addresses(endpoints)]


def scripts_of(engine: str, env: Mapping[str, str]) -> dict[str, Path]:
    """Return the programs in the home folder that its settings name, by their names there.

    These are mostly hooks. A missing one fails quietly, so it would stop guarding what it guards.
    """
    home = home_in(env)
    mention = re.compile(rf"(?:~|\$HOME|\$\{{HOME\}}|{re.escape(str(home))})/([\w.][\w./-]*)")
    settings = (name for name in NEEDS[engine].settings if "/" in name)  # less `.claude.json`
    named = {name: home / name for name in mention.findall(text_of(settings, env))}
    return {
        name: file
        for name, file in named.items()
        if ".." not in file.parts and file.is_file() and _is_script(file)
    }


def _is_script(file: Path) -> bool:
    return file.suffix in (".sh", ".py", ".js", ".mjs", ".ts") or os.access(file, os.X_OK)


def text_of(names: Iterable[str], env: Mapping[str, str]) -> str:
    texts = []
    for name in names:
        with suppress(OSError):
            texts.append(real_path(name, env).read_text(encoding="utf-8", errors="replace"))
    return "\n".join(texts)


def addresses(urls: list[str]) -> Iterator[str]:
    """Yield `host:port` for each URL that names one host."""
    for url in urls:
        with suppress(ValueError):
            parts = urlsplit(url)
            host = parts.hostname
            if not host or "*" in host:
                continue
            if ":" in host:  # IPv6
                host = f"[{host}]"
            default_port = 443 if parts.scheme == "https" else 80
            yield f"{host}:{parts.port or default_port}"
