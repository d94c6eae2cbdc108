"""Which of the machine's files a sandboxed step cannot see, and which of those it gets back."""

import os
import pwd
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import SandboxOptions
from routines_runner.sandbox.engine_needs import real_path
from routines_runner.sandbox.runtime import ON_LINUX, SandboxError
from routines_runner.system import paths
from routines_runner.system.environment import SSH_AGENT

_SHARED = "/tmp /var/tmp /run/user /run/secrets /run/credentials" if ON_LINUX else ""
# These stay hidden even where `sandbox` opens a folder that they are in.
_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .password-store
    .cargo/credentials.toml .config/gh .config/gcloud .config/git/credentials .local/share/keyrings
    .claude .claude.json .codex .gemini .config/opencode .local/share/opencode
"""
_TOOLCHAINS = """
    .pyenv .rbenv .rvm .nvm .fnm .volta .asdf .tool-versions .rustup .sdkman .bun .deno .ghcup .opam
    .nix-profile miniconda3 anaconda3 miniforge3 micromamba sdk .local/lib .local/pipx .config/mise
    .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/mise
    .local/share/fnm .local/share/pnpm
"""
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")


def homes() -> list[Path]:
    found = [Path.home()]
    with suppress(KeyError):
        found.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return [home for home in real(found) if home != home.parent]


def runners_own() -> list[Path]:
    """Return the state, the settings and the secrets, which no key opens."""
    return real(
        [paths.state_dir(), paths.config_file().parent, paths.config_file(), paths.secrets_file()]
    )


def hidden(plan: RunPlan, env: Mapping[str, str]) -> list[Path]:
    project = plan.project
    options = plan.routine.sandbox
    names = [*_SHARED.split(), env.get("XDG_RUNTIME_DIR")]
    if options and options.unix_sockets:  # then a socket is closed only if it cannot be seen
        names += ["/run", "/var/run", env.get(SSH_AGENT)]
    if plan.routine.worktree:  # the checkout's ignored files and git config were not given
        names += [str(project.top), project.git_dir]
    credentials = (real_path(name, e) for name in _CREDENTIALS.split() for e in (env, {}))
    return real([*homes(), *runners_own(), *map(Path, filter(None, names)), *credentials])


def implied(needed: Iterable[Path], search_path: str, hidden: Sequence[Path]) -> list[Path]:
    """Return what is readable without being asked for.

    A PATH with `~` on it must not open all of that.
    """
    found = real([*needed, *_program_folders(search_path)])
    return [path for path in found if not any(secret.is_relative_to(path) for secret in hidden)]


def visible_path(search_path: str, hidden: Sequence[Path]) -> str:
    """Return the PATH without the links that cannot be seen inside."""
    return os.pathsep.join(
        os.path.realpath(entry) if any(map(Path(entry).is_relative_to, hidden)) else entry
        for entry in search_path.split(os.pathsep)
    )


def toolchains(env: Mapping[str, str]) -> dict[str, Path]:
    """Return the version managers' folders, by their names in a home folder."""
    found = {name: real_path(name, env) for name in _TOOLCHAINS.split()}
    return {name: path for name, path in found.items() if path.exists()}


def installation(program: Path) -> Path:
    """Return a program's file or, if npm installed it, all the packages that came with it."""
    program = program.resolve()
    return next((p for p in reversed(program.parents) if p.name == "node_modules"), program)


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
    """Return those that exist, each once and with no link in it."""
    existing = (path for path in found if path.is_absolute() and os.path.exists(path))  # noqa: PTH110
    return list(dict.fromkeys(path.resolve() for path in existing))


def _opened(names: Sequence[str], writable: Sequence[Path]) -> list[Path]:
    """Return the named paths, but for those in a writable folder.

    One that is in a writable folder is open already, and may be a link that was made inside.
    """
    given = map(paths.expanded, names)
    found = [path for path in given if not any(up.resolve() in writable for up in path.parents)]
    for path in found:
        if any(map(path.resolve().is_relative_to, runners_own())):
            raise SandboxError(f"`sandbox` cannot open {path}, which is the runner's; remove it")
        if not path.exists():
            raise SandboxError(f"there is no {path}; create it, or correct `sandbox`")
    return real(found)


def _program_folders(search_path: str) -> Iterator[Path]:
    """Give each folder of the PATH, its libraries, and the toolchains that it may link to."""
    folders = real(Path(e) for e in search_path.split(os.pathsep))
    own = (f for f in folders if f.name == "bin" and any(map(f.is_relative_to, homes())))
    linked = real(entry for folder in own for entry in folder.glob("*") if entry.is_symlink())
    yield from filter(Path.is_file, linked)
    for folder in (*folders, *(file.parent for file in linked if file.parent.name == "bin")):
        yield folder
        if folder.name == "bin":
            yield from real(folder.with_name(name) for name in _BESIDE_PROGRAMS)
    for home in homes():
        yield from toolchains({"HOME": str(home)}).values()
