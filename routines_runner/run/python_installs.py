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


def stand_ins(environment: Path, redirect: Redirect, *, of_worktree: bool) -> list[Path | None]:
    """Return a folder for PYTHONPATH for each part of the project that the environment has.

    None stands for a part from the checkout that no folder can replace. With `of_worktree`, it
    also looks for copies of the worktree's code, which later changes do not reach.
    """
    found: list[Path | None] = []
    for below in _ENVIRONMENTS:
        with suppress(OSError):
            for packages in environment.glob(below + _PACKAGES):
                found += _for_path_files(packages, redirect)
                found += _for_import_hooks(packages, redirect)
                found += _for_copies(packages, redirect, of_worktree)
    return found


def _for_path_files(packages: Path, redirect: Redirect) -> Iterator[Path]:
    for file in packages.glob("*.pth"):
        for line in _text_of(file).splitlines():
            if line.strip() and (twin := redirect.twin(packages / line.strip())):
                yield twin


def _for_import_hooks(packages: Path, redirect: Redirect) -> Iterator[Path | None]:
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
                yield twin.parent if twin.stem == name else None


def _for_copies(packages: Path, redirect: Redirect, of_worktree: bool) -> Iterator[Path | None]:
    for file in packages.glob("*.dist-info/direct_url.json"):
        source = _copied_from(file)
        if source is None:
            continue
        listing = _text_of(file.with_name("RECORD"))
        if twin := redirect.twin(source):
            yield _folder_with_the_same(listing, twin)
        elif of_worktree and source.is_relative_to(redirect.worktree):
            yield from filter(None, [_folder_with_the_same(listing, source)])


def _copied_from(file: Path) -> Path | None:
    with suppress(msgspec.DecodeError):
        origin = msgspec.json.decode(start_of(file), type=_Origin)
        if not origin.dir_info.get("editable"):
            return Path(unquote(origin.url.removeprefix("file://")))
    return None


def _folder_with_the_same(listing: str, source: Path) -> Path | None:
    """Return the folder of the source that has the installed modules, unless some were built."""
    if _COMPILED.search(listing):
        return None
    modules = re.findall(r"^(\w[^,]*\.py),", listing, re.MULTILINE)
    for folder in (source / "src", source):
        if any((folder / module).exists() for module in modules):
            return folder
    return None


def _text_of(file: Path) -> str:
    return os.fsdecode(start_of(file))
