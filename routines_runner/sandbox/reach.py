"""Which of the machine's files a sandboxed step cannot see, and which of those it gets back."""

import os
import pwd
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.models.routine import SandboxOptions
from routines_runner.sandbox import toolchains
from routines_runner.sandbox.engine_needs import real_path
from routines_runner.sandbox.policy import is_in
from routines_runner.sandbox.runtime import SandboxError, mechanism
from routines_runner.system import paths
from routines_runner.system.environment import SSH_AGENT

# These stay hidden even where `sandbox` opens a folder that they are in.
_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .password-store
    .cargo/credentials.toml .config/gh .config/gcloud .config/git/credentials .local/share/keyrings
    .claude .claude.json .codex .gemini .config/opencode .local/share/opencode
"""
_CREDENTIALS_ON_A_MAC = (
    "Library/Keychains",
    "Library/Cookies",
    "Library/Application Support/pypoetry/auth.toml",
)
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_MARK_OF_GO = "go.env"  # its `bin` is no use without all that is beside it


def homes() -> list[Path]:
    """Return the home folder, by `HOME` and by the user's account, unless it is `/`."""
    found = [Path.home()]
    with suppress(KeyError):
        found.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return [home for home in real(found) if home != home.parent]


def runners_own() -> list[Path]:
    """Return the runner's state, settings and secrets, which no key opens."""
    return real(
        [paths.state_dir(), paths.config_file().parent, paths.config_file(), paths.secrets_file()]
    )


def hidden(options: SandboxOptions, env: Mapping[str, str]) -> list[Path]:
    """Return what no step can see, unless something opens it again."""
    names = [env.get("XDG_RUNTIME_DIR")]
    if options.unix_sockets:
        names.append(env.get(SSH_AGENT))
    found = [*homes(), *runners_own(), *(Path(name) for name in names if name)]
    for name in (*_CREDENTIALS.split(), *_CREDENTIALS_ON_A_MAC):
        found.append(toolchains.place_of(name, env))
        found.append(real_path(name, {}))  # its usual place, if a variable has moved it
    return [*mechanism().shared_folders(unix_sockets=options.unix_sockets), *real(found)]


def checkout_of(project: Project) -> list[Path]:
    """Return what is hidden from a worktree too, which was given no ignored files or git config."""
    return real(Path(name) for name in (project.top, project.git_dir) if name)


def implied(
    needed: Iterable[Path], search_path: str, linked: Sequence[Path], hidden: Sequence[Path]
) -> list[Path]:
    """Return what is readable without being asked for: `needed`, and the PATH's programs.

    `linked` are those of the programs that are links.
    A folder with something hidden in it is left out, or a PATH with `~` on it would open all that.
    """
    found = real([*needed, *_program_folders(search_path, linked)])
    return [path for path in found if not any(secret.is_relative_to(path) for secret in hidden)]


def visible_path(search_path: str, hidden: Sequence[Path]) -> str:
    """Return the PATH, with each link that cannot be seen inside replaced by its target."""
    entries = []
    for entry in search_path.split(os.pathsep):
        if is_in(Path(entry), hidden):
            entry = os.path.realpath(entry)
        entries.append(entry)
    return os.pathsep.join(entries)


def installation(program: Path) -> Path:
    """Return a program's file or, if npm installed it, all the packages that came with it."""
    program = program.resolve()
    for folder in reversed(program.parents):
        if folder.name == "node_modules":
            return folder
    return program


def listed(options: SandboxOptions, directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the paths under `read` and under `write`, for a run that works in `directory`."""
    writable = [directory, *real(map(paths.expanded, options.write))]
    for path in writable:
        if any(kept.is_relative_to(path) for kept in (*homes(), paths.state_dir().resolve())):
            raise SandboxError(
                f"{path} holds your home folder or the runner's state, so the sandbox cannot let "
                "a run write to it; use `worktree: true`, and give `write` smaller folders"
            )
    return _opened(options.read, writable), _opened(options.write, writable)


def real(found: Iterable[Path]) -> list[Path]:
    """Return those of the paths that exist, each once and with no link in it."""
    existing = (path for path in found if path.is_absolute() and os.path.exists(path))  # noqa: PTH110
    return list(dict.fromkeys(path.resolve() for path in existing))


def _opened(names: Sequence[str], writable: Sequence[Path]) -> list[Path]:
    """Return the listed paths that need opening. Raises at one that cannot be opened."""
    found = []
    for path in map(paths.expanded, names):
        if any(parent.resolve() in writable for parent in path.parents):
            continue  # it is open already, and may be a link that was made inside
        if is_in(path.resolve(), runners_own()):
            raise SandboxError(f"`sandbox` cannot open {path}, which is the runner's; remove it")
        if not path.exists():
            raise SandboxError(f"there is no {path}; create it, or correct `sandbox`")
        found.append(path)
    return real(found)


def _program_folders(search_path: str, linked: Sequence[Path]) -> Iterator[Path]:
    """Yield each folder of the PATH with its libraries, and what its links may lead to."""
    folders = real(Path(entry) for entry in search_path.split(os.pathsep))
    programs = real(linked)
    yield from map(installation, programs)
    folders += [file.parent for file in programs if file.parent.name == "bin"]
    for folder in folders:
        yield folder
        if folder.name == "bin":
            yield from real(folder.with_name(name) for name in _BESIDE_PROGRAMS)
            if os.path.exists(folder.with_name(_MARK_OF_GO)):  # noqa: PTH110
                yield folder.parent
    for home in homes():
        yield from toolchains.folders({"HOME": str(home)}).values()
