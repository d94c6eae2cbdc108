"""Give the sandbox's home folder the person's package managers and version managers."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from routines_runner.sandbox import tool_settings
from routines_runner.sandbox.toolchains import TOOLCHAINS, Toolchain, place_of
from routines_runner.system.paths import expanded

_LARGEST_COPY = 65_536


def furnish(home: Path, cache: Path, env: Mapping[str, str], named: Sequence[str]) -> None:
    """Add their settings and versions. A settings file that `sandbox` has `named` keeps its logins.

    Call it before any link is made in `home`, so that nothing is written through one.
    """
    for tool in TOOLCHAINS.values():
        _write_settings(tool, home, cache, env, named)
        for name, levels in tool.installs.items():
            installed = place_of(name, env)
            if installed.is_dir():
                _imitate(installed.resolve(), home / name, levels)
                for pattern in tool.rewrites:
                    _make_writable(home / name, pattern)
        for name in (*tool.cached_folders, *tool.cached_files):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).symlink_to(cache / name)


def folders_in(cache: Path) -> list[Path]:
    """Return the folders that the cache must have, since links lead to them."""
    return [cache / name for tool in TOOLCHAINS.values() for name in tool.cached_folders]


def _write_settings(
    tool: Toolchain, home: Path, cache: Path, env: Mapping[str, str], named: Sequence[str]
) -> None:
    for name in tool.settings:
        source = place_of(name, env)
        with_logins = is_named(source, named)
        text = tool_settings.for_inside(tool_settings.text_of(source), with_logins=with_logins)
        if name in tool.added_settings:
            text += tool.added_settings[name].format(cache=cache, home=home) + "\n"
        if text or source.is_file():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text, encoding="utf-8")


def is_named(file: Path, named: Sequence[str]) -> bool:
    """Return whether the file or its own folder is among them. The whole home does not count."""
    paths = {expanded(name) for name in named} - {Path.home()}
    return file in paths or file.parent in paths


def _imitate(folder: Path, place: Path, levels: int) -> None:
    """Make a writable folder that looks like the person's, with links below that many levels."""
    place.mkdir(parents=True, exist_ok=True)
    with suppress(PermissionError):
        for entry in folder.iterdir():
            own = place / entry.name
            if entry.is_symlink():
                own.symlink_to(entry.resolve())
            elif entry.is_dir():
                _imitate_folder(entry, own, levels - 1)
            elif _is_a_record(entry):
                shutil.copyfile(entry, own)
            else:
                own.symlink_to(entry)


def _imitate_folder(folder: Path, place: Path, levels: int) -> None:
    if folder.name.startswith("."):  # the tool works there, and makes it anew
        return
    if levels:
        _imitate(folder, place, levels)
    else:
        place.symlink_to(folder)


def _is_a_record(file: Path) -> bool:
    """Return whether it is a small file, such as a lock or a list, that its tool may rewrite."""
    return file.is_file() and file.stat().st_size < _LARGEST_COPY and not os.access(file, os.X_OK)


def _make_writable(place: Path, pattern: str) -> None:
    """Put a copy in the place of each matching file, and a folder in that of each link above it."""
    for file in list(place.glob(pattern)):
        version, *_ = file.relative_to(place).parts
        if (place / version).is_symlink():  # another name for a version, which the tool may move
            continue
        for folder in reversed(file.relative_to(place).parents):
            if (place / folder).is_symlink():
                _replace_with_links(place / folder)
        if file.is_symlink():
            original = file.resolve()
            file.unlink()
            shutil.copyfile(original, file)


def _replace_with_links(link: Path) -> None:
    folder = link.resolve()
    link.unlink()
    link.mkdir()
    for entry in folder.iterdir():
        (link / entry.name).symlink_to(entry)
