"""How each package manager installs a project's dependencies and runs its tests.

To add one, write a function that recognises it, and give that a row in `_ECOSYSTEMS`.
"""

import re
import shlex
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition import python_packages
from routines_runner.definition.manifests import Manifests
from routines_runner.definition.python_packages import (
    EXTRAS,
    GROUPS,
    POETRY_GROUPS,
    PYPROJECT,
    REQUIREMENTS,
    has_pytest,
)
from routines_runner.models.routine import HOST

_PACKAGE = "package.json"
_PYTHON_TESTS = r"(.*/)?(test_[^/]*|[^/]*_test)\.py"
_DJANGO_TESTS = r"(.*/)?test[^/]*\.py"
_TESTS_NOTHING = ("echo", "exit", "true", ":")
# Go caches any other package under its path, which is a new one in each run.
_COMPILE_GOS_LIBRARY = (
    "go build runtime $(go list -e -deps -test -f '{{if .Standard}}{{.ImportPath}}{{end}}' ./...)"
)
# Where a lock file or a tool's settings say that a package comes from.
_SOURCE = re.compile(
    r"""(?:\b(?:registry|resolved|tarball|index-url|source|git)|(?<!")\burl|[nN]pmRegistryServer)"""
    r"""["' :=]+(?:\w+\+)?https?://(?:[^/@\s"']*@)?([^/\s"']+)"""
)


class Recipe(Struct, frozen=True, kw_only=True):
    """The commands for one project."""

    prepare: tuple[str, ...] = ()  # once, before `install`
    install: tuple[str, ...]  # safe to repeat
    warm_up: tuple[str, ...] = ()  # once, after `install`, as only `setup` may fill the cache
    test: str | None  # None if it has no tests, since that check would always pass or always fail
    runners: tuple[str, ...]  # how the commands begin that run its tests and linters
    env: dict[str, str] = {}
    leaves: tuple[str, ...] = ()  # what the agent's own builds and installs write in the project


class Ecosystem(Struct, frozen=True):
    name: str
    language: str
    recognise: Callable[[Manifests], Recipe | None]
    registries: tuple[str, ...]
    names_sources: str  # a pattern of the files that may name further hosts


class Found(Struct, frozen=True):
    """An ecosystem as one project uses it."""

    name: str
    recipe: Recipe
    hosts: tuple[str, ...]


def find(manifests: Manifests) -> list[Found]:
    """Return the project's package manager for each of its languages."""
    found: dict[str, Found] = {}
    for ecosystem in _ECOSYSTEMS:
        if ecosystem.language in found:
            continue
        if recipe := ecosystem.recognise(manifests):
            hosts = dict.fromkeys([*ecosystem.registries, *_other_hosts(manifests, ecosystem)])
            found[ecosystem.language] = Found(ecosystem.name, recipe, tuple(hosts))
    return list(found.values())


def _other_hosts(manifests: Manifests, ecosystem: Ecosystem) -> Iterator[str]:
    for path in manifests.matching(ecosystem.names_sources):
        for host in _SOURCE.findall(manifests.text(path)):
            is_this_whole_machine = host.lower() in ("localhost", "127.0.0.1", "[::1]")
            if HOST.fullmatch(host.lower()) and "*" not in host and not is_this_whole_machine:
                yield host.lower()


# Python


def _uv(manifests: Manifests) -> Recipe | None:
    if not manifests.has("uv.lock"):
        return None
    sync = "uv sync --locked"
    if manifests.table(PYPROJECT, "tool", "uv", "workspace"):
        sync += " --all-packages"
    python = "uv run python"
    if group := _part_with_pytest(manifests, GROUPS):
        sync += f" --group {group}"
    elif extra := _part_with_pytest(manifests, EXTRAS):
        sync += f" --extra {extra}"
    elif _must_add_pytest(manifests, python_packages.locked(manifests, "uv.lock")):
        python = "uv run --with pytest python"
    return _python(manifests, python, "uv run ", [sync])


def _poetry(manifests: Manifests) -> Recipe | None:
    if not manifests.has("poetry.lock"):
        return None
    install = "poetry install --no-interaction"
    group = _part_with_pytest(manifests, POETRY_GROUPS)
    if group := group or _part_with_pytest(manifests, GROUPS):
        install += f" --with {group}"
    elif extra := _part_with_pytest(manifests, EXTRAS):
        install += f" --extras {extra}"
    steps = [install]
    if _must_add_pytest(manifests, python_packages.locked(manifests, "poetry.lock")):
        steps.append("poetry run pip install -q pytest")
    recipe = _python(manifests, "poetry run python", "poetry run ", steps)
    # Or each worktree would leave an environment behind in Poetry's cache.
    return replace(recipe, env={"POETRY_VIRTUALENVS_IN_PROJECT": "true"})


def _pip(manifests: Manifests) -> Recipe | None:
    requirements = manifests.matching(REQUIREMENTS)
    is_configured = manifests.has(PYPROJECT) and manifests.matching(_PYTHON_TESTS)
    if not (requirements or _is_a_package(manifests) or is_configured):
        return None
    # Each is a command of its own, as a file with hashes cannot be mixed with anything else.
    wanted = [f"-r {path}" for path in requirements]
    extra = None
    if _is_a_package(manifests):
        extra = _part_with_pytest(manifests, EXTRAS)
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    if not extra:
        if group := _part_with_pytest(manifests, GROUPS):
            wanted.append("'pip>=25.1'")  # the first with --group
            wanted.append(f"--group {group}")
        elif _must_add_pytest(manifests, python_packages.in_requirements(manifests)):
            wanted.append("pytest")
    install = ["python3 -m venv .venv"]
    install += [f".venv/bin/pip install -q {arguments}" for arguments in wanted]
    recipe = _python(manifests, ".venv/bin/python", ".venv/bin/", install)
    if manifests.ignores(".venv/"):
        return recipe
    return replace(
        recipe,
        prepare=(
            "mkdir -p .venv",
            "echo '*' > .venv/.gitignore",
        ),
    )


def _python(manifests: Manifests, python: str, before_a_tool: str, install: list[str]) -> Recipe:
    """Complete a recipe. pytest runs unittest's tests too, and fails if it finds none."""
    runner = f"{python} -m pytest"
    tests = _PYTHON_TESTS
    if _uses_djangos_runner(manifests):
        runner = f"{python} manage.py test"
        tests = _DJANGO_TESTS
    declared = python_packages.declared(manifests)
    linters = [name for name in ("ruff", "flake8", "mypy") if name in declared]
    return Recipe(
        install=tuple(install),
        test=runner if manifests.matching(tests) else None,
        runners=(runner, *(before_a_tool + linter for linter in linters)),
    )


def _is_a_package(manifests: Manifests) -> bool:
    has_metadata = {"project", "build-system"} & manifests.table(PYPROJECT).keys()
    return bool(has_metadata) or manifests.has("setup.py")


def _uses_djangos_runner(manifests: Manifests) -> bool:
    return manifests.has("manage.py") and not has_pytest(python_packages.declared(manifests))


def _must_add_pytest(manifests: Manifests, installed: set[str]) -> bool:
    return not (has_pytest(installed) or _uses_djangos_runner(manifests))


def _part_with_pytest(manifests: Manifests, keys: tuple[str, ...]) -> str | None:
    """Return the group or extra that has pytest, among those under these keys of pyproject.toml."""
    parts = python_packages.by_part(manifests, keys)
    names = [name for name, packages in parts.items() if has_pytest(packages)]
    plain = [name for name in names if name == shlex.quote(name)]
    return min(plain, key=lambda name: not name.startswith("test"), default=None)


# JavaScript


def _pnpm(manifests: Manifests) -> Recipe | None:
    if not manifests.has("pnpm-lock.yaml"):
        return None
    return _node(manifests, "pnpm", "pnpm install --frozen-lockfile")


def _yarn(manifests: Manifests) -> Recipe | None:
    if not manifests.has("yarn.lock"):
        return None
    if "__metadata:" not in manifests.text("yarn.lock"):  # which came with Yarn 2
        return _node(manifests, "yarn", "yarn install --frozen-lockfile")
    leaves = [".yarn/install-state.gz", ".pnp.cjs"]
    if re.search(r"nodeLinker:\W*(node-modules|pnpm)", manifests.text(".yarnrc.yml")):
        leaves = [".yarn/install-state.gz", "node_modules/"]
    return _node(manifests, "yarn", "yarn install --immutable", leaves)


def _npm(manifests: Manifests) -> Recipe | None:
    if manifests.has("package-lock.json") or manifests.has("npm-shrinkwrap.json"):
        return _node(manifests, "npm", "npm ci")
    manager = str(manifests.table(_PACKAGE).get("packageManager", "npm"))
    is_anothers = manifests.matching(r"bun\.lockb?|deno\.lock") or not manager.startswith("npm")
    if not manifests.has(_PACKAGE) or is_anothers:
        return None
    return _node(manifests, "npm", "npm install --no-package-lock")


def _node(
    manifests: Manifests, manager: str, install: str, leaves: list[str] | None = None
) -> Recipe:
    scripts = manifests.table(_PACKAGE, "scripts")
    has_tests = _is_a_check(str(scripts.get("test", "")))
    linters = [f"{manager} run {name}" for name in ("lint", "typecheck") if name in scripts]
    return Recipe(
        install=(install,),
        test=f"{manager} test" if has_tests else None,
        runners=(f"{manager} test", *linters),
        env={"CI": "true"},  # or a test runner may watch for changes, and never end
        leaves=tuple(leaves or ["node_modules/"]),
    )


def _is_a_check(script: str) -> bool:
    """Whether a script does more than print and exit, and does not hide its failure."""
    last_resort = script.rpartition("||")[2]
    commands = [command.split() for command in re.split("&&|;", last_resort)]
    if "||" in script and commands[-1] == ["exit", "1"]:
        return True
    return any(words[0] not in _TESTS_NOTHING for words in commands if words)


# Rust and Go. With no tests, their test commands still check that the code compiles.


def _cargo(manifests: Manifests) -> Recipe | None:
    if not manifests.has("Cargo.toml"):
        return None
    is_locked = manifests.has("Cargo.lock")
    is_workspace = "workspace" in manifests.table("Cargo.toml")
    return Recipe(
        install=("cargo fetch --locked" if is_locked else "cargo fetch",),
        test="cargo test --workspace" if is_workspace else "cargo test",
        runners=("cargo test", "cargo check", "cargo clippy", "cargo fmt"),
        leaves=("target/",),
    )


def _go(manifests: Manifests) -> Recipe | None:
    if not manifests.has("go.mod"):
        return None
    return Recipe(
        install=() if manifests.has("vendor/modules.txt") else ("go mod download",),
        warm_up=(_COMPILE_GOS_LIBRARY,),
        test="go test ./...",
        runners=("go test", "go build", "go vet"),
    )


_PYPI = ("pypi.org", "files.pythonhosted.org")
_NPM = ("registry.npmjs.org",)
_YARN = (*_NPM, "registry.yarnpkg.com", "repo.yarnpkg.com")
_CRATES = ("index.crates.io", "static.crates.io")
_GO = ("proxy.golang.org", "sum.golang.org")

# Of those for one language, the first that is recognised counts.
_ECOSYSTEMS = (
    Ecosystem("uv", "Python", _uv, _PYPI, r"uv\.lock"),
    Ecosystem("Poetry", "Python", _poetry, _PYPI, r"poetry\.lock"),
    Ecosystem("pip", "Python", _pip, _PYPI, REQUIREMENTS),
    Ecosystem("pnpm", "JavaScript", _pnpm, _NPM, r"pnpm-lock\.yaml|\.npmrc"),
    Ecosystem("Yarn", "JavaScript", _yarn, _YARN, r"yarn\.lock|\.yarnrc(\.yml)?|\.npmrc"),
    Ecosystem("npm", "JavaScript", _npm, _NPM, r"package-lock\.json|\.npmrc"),
    Ecosystem("Cargo", "Rust", _cargo, _CRATES, r"Cargo\.toml|\.cargo/config\.toml"),
    Ecosystem("Go", "Go", _go, _GO, ""),
)
