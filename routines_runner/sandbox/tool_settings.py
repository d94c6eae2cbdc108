"""Read the person's settings for their package managers, and make them fit for the sandbox.

The files are in five formats, but each has one setting a line.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from routines_runner.sandbox.engine_needs import addresses
from routines_runner.sandbox.toolchains import TOOLCHAINS, Toolchain, place_of
from routines_runner.system.environment import matches_any

_THEN_A_VALUE = r"""["']?(\s*[=:]|\s+")"""
_LOGIN = re.compile(
    r"(auth|token|password|secret|ident|key|keyfile|username|email|otp|headers?"
    rf"|credential-providers?){_THEN_A_VALUE}",
    re.IGNORECASE,
)
# The sandbox has its own proxy, and its own places to write.
_OF_THE_MACHINE = re.compile(
    r"""\s*["']?[\w.-]*((?<!go)(?<!gono)proxy|(?<!global)cache|dir|folder|(?<!file)path|prefix"""
    rf"|gobin|wrapper){_THEN_A_VALUE}",
    re.IGNORECASE,
)
_CERTIFICATES = re.compile(
    rf"""(?:cafile|cert|cainfo|cafilepath){_THEN_A_VALUE}\s*["']?(?P<file>/[^"'\n]+)""",
    re.IGNORECASE,
)
_LOGIN_IN_A_URL = re.compile(r"(?<=://)[^/\s]*@")
_URL = re.compile(r"""https?://[^\s"',|\]]+""")
# Other settings have addresses too, such as npm's for an author's home page.
_NAMES_A_SOURCE = re.compile(
    r"""\s*(url\b|[^=\s]*(registr|index|mirror|goproxy|gosumdb|links|repositories|scopes|server))""",
    re.IGNORECASE,
)
# Cargo's and Poetry's, which can hold a secret under any name.
_SECRET_SECTIONS = ("[env]", "[pypi-token]")


def for_inside(text: str, *, with_logins: bool = False) -> str:
    """Return a settings file less its comments, logins, proxies and folders."""
    kept = []
    section = ""
    for setting in _settings_in(text):
        first_line, *_ = setting.splitlines()
        if first_line.startswith("["):
            section = first_line.partition("#")[0].strip()
        if _OF_THE_MACHINE.match(first_line):
            continue
        if with_logins:
            kept.append(setting)
        elif section not in _SECRET_SECTIONS:
            kept.append(_less_logins(setting))
    return "".join(kept)


def _settings_in(text: str) -> list[str]:
    """Split a file into its settings. Lines that are indented further belong to the one before."""
    settings: list[str] = []
    indent = 0
    for line in text.splitlines():
        words = line.lstrip()
        if not words or words.startswith(("#", ";")):
            continue
        own_indent = len(line) - len(words)
        goes_on = own_indent > indent or words.startswith(("]", "}"))
        if settings and goes_on and not settings[-1].lstrip().startswith("["):
            settings[-1] += f"{line}\n"
        else:
            settings.append(f"{line}\n")
            indent = own_indent
    return settings


def _less_logins(setting: str) -> str:
    """Return a setting with no login in it, or nothing if it is one."""
    first_line, _, inner = without_login(setting).partition("\n")
    if _LOGIN.search(first_line):
        return ""
    return "".join([f"{first_line}\n", *map(_less_logins, _settings_in(inner))])


def without_login(text: str) -> str:
    """Return the text with no name or password in its URLs."""
    return _LOGIN_IN_A_URL.sub("", text)


def text_of(file: Path) -> str:
    """Return what a settings file says, or nothing if there is none."""
    with suppress(OSError):
        if file.is_file():
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """Return the person's variables that name mirrors, less the logins."""
    patterns = [pattern for tool in TOOLCHAINS.values() for pattern in tool.variables]
    return {
        name: without_login(value) for name, value in env.items() if matches_any(name, patterns)
    }


def mirrors(network: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Return the addresses of the person's mirrors of the registries that `network` allows."""
    urls = []
    for tool in tools_allowed_by(network):
        sources = filter(_NAMES_A_SOURCE.match, _all_settings(tool, env))
        urls += _URL.findall("\n".join(sources))
    return list(dict.fromkeys(addresses(urls)))


def tools_allowed_by(network: Sequence[str]) -> Iterator[Toolchain]:
    """Yield the package managers whose registries `network` allows."""
    hosts = [entry.removesuffix(":443") for entry in network]
    for tool in TOOLCHAINS.values():
        if any(matches_any(registry, hosts) for registry in tool.registries):
            yield tool


def certificates(env: Mapping[str, str]) -> list[Path]:
    """Return the files of the authorities that the person's settings trust."""
    texts = [text for tool in TOOLCHAINS.values() for text in _all_settings(tool, env)]
    named = (Path(found["file"].strip()) for found in _CERTIFICATES.finditer("\n".join(texts)))
    return list(filter(Path.is_file, named))


def _all_settings(tool: Toolchain, env: Mapping[str, str]) -> Iterator[str]:
    """Yield each setting in its files, and each of its variables."""
    own = (place_of(name, env) for name in tool.settings)
    for file in (*own, *map(Path, tool.system_settings)):
        yield from _settings_in(for_inside(text_of(file)))
    for name, value in env.items():
        if matches_any(name, tool.variables):
            yield f"{name}={value}"
