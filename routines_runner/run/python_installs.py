"""Find where a Python environment has a project's code from. It starts no interpreter."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from routines_runner.run.redirect import Redirect
from routines_runner.system.files import start_of

# From an environment's own folder. The last two are from a version manager's, beside its shims.
_ENVIRONMENTS = ("", "versions/*/", "installs/python/*/")
_PACKAGES = "lib/python3*/*-packages"
_MAPPED_MODULE = re.compile(r"'([\w.]+)': '(/[^']+)'")  # in setuptools' import hook
_COMPILED = re.compile(r"\.(so|pyd|dylib),")


class _Origin(Struct):
    """A package's `direct_url.json`, which an installer writes if it came from a folder."""

    url: str
    dir_info: dict[str, bool]


class StandIn(Struct, frozen=True):
    """A folder of the worktree that is to take the place of some installed modules."""

    folder: Path
    modules: list[Path]  # where the environment has each top-level one, less its `.py`


def stand_ins(environment: Path, redirect: Redirect, *, of_worktree: bool) -> list[StandIn | None]:
    """Return a stand-in for each part of the project that the environment has.

    None is for a part from the checkout that no folder can replace. With `of_worktree`, it
    also looks for copies of the worktree's code, which later changes do not reach.
    """
    found: list[StandIn | None] = []
    for below in _ENVIRONMENTS:
        with suppress(OSError):
            for packages in environment.glob(below + _PACKAGES):
                found += _for_path_files(packages, redirect)
                found += _for_import_hooks(packages, redirect)
                found += _for_copies(packages, redirect, of_worktree)
    return found


def _for_path_files(packages: Path, redirect: Redirect) -> Iterator[StandIn]:
    for file in packages.glob("*.pth"):
        for line in _text_of(file).splitlines():
            folder = Path(os.path.normpath(packages / line.strip()))
            if line.strip() and (twin := redirect.twin(folder)):
                yield StandIn(twin, [folder / name for name in _module_names(folder)])


def _for_import_hooks(packages: Path, redirect: Redirect) -> Iterator[StandIn | None]:
    """Yield a stand-in for each module that an editable install's import hook finds.

    Only setuptools' hook is sure to be asked after PYTHONPATH.
    """
    for file in packages.glob("_*editable*.py"):
        text = _text_of(file)
        mapped = _MAPPED_MODULE.findall(text)
        if not mapped and any(map(redirect.twin, redirect.mentions(text))):
            yield None
        for name, path in mapped:
            twin = redirect.twin(path) or redirect.twin(f"{path}.py")
            if twin:
                module = Path(path).with_suffix("")
                yield StandIn(twin.parent, [module]) if twin.stem == name else None


def _for_copies(packages: Path, redirect: Redirect, of_worktree: bool) -> Iterator[StandIn | None]:
    for file in packages.glob("*.dist-info/direct_url.json"):
        source = _copied_from(file)
        if source is None:
            continue
        listing = _text_of(file.with_name("RECORD"))
        if twin := redirect.twin(source):
            yield _for_copy(packages, listing, source, twin)
        elif of_worktree and source.is_relative_to(redirect.worktree):
            yield from filter(None, [_for_copy(packages, listing, source, source)])


def _copied_from(file: Path) -> Path | None:
    with suppress(msgspec.DecodeError):
        origin = msgspec.json.decode(start_of(file), type=_Origin)
        if not origin.dir_info.get("editable"):
            return Path(unquote(origin.url.removeprefix("file://")))
    return None


def _for_copy(packages: Path, listing: str, source: Path, twin: Path) -> StandIn | None:
    """Return the folder of the twin that the modules are from, unless some were compiled."""
    if _COMPILED.search(listing):
        return None
    files = re.findall(r"^(\w[^,]*\.py),", listing, re.MULTILINE)
    for below in ("src", ""):
        copied = [file for file in files if (source / below / file).exists()]
        if copied:
            names = sorted({_module_name(file) for file in copied})
            return StandIn(twin / below, [packages / name for name in names])
    return None


def _module_names(folder: Path) -> list[str]:
    """Return the names by which something could be imported from the folder."""
    entries = [*folder.glob("*.py"), *folder.glob("*.so"), *folder.glob("*/")]
    names = {_module_name(entry.name) for entry in entries} - {"__pycache__"}
    return sorted(filter(str.isidentifier, names))


def _module_name(path: str) -> str:
    """Return the top-level module of a relative path."""
    return re.split(r"[./]", path)[0]


def _text_of(file: Path) -> str:
    return os.fsdecode(start_of(file))
