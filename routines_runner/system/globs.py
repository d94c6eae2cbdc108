"""Path patterns: `*` stays within a folder, `**` crosses folders, and a folder means all in it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath


def _with_contents(patterns: Iterable[str]) -> list[str]:
    """Return the patterns, and for each that could name a folder, one for all that is in it."""
    tidy = ["**" if pattern == "." else pattern for pattern in _normalized(patterns)]
    contents = [f"{pattern}/**" for pattern in tidy if not pattern.endswith("*")]
    return tidy + contents


def _normalized(patterns: Iterable[str]) -> list[str]:
    """Drop a leading `./` and a trailing `/`."""
    return [str(PurePosixPath(pattern)) for pattern in patterns]


def _stays_inside(path: str) -> bool:
    """Return whether a match is below the root. Braces can hide a way out, as in `{..,x}/a`."""
    parts = path.split("/")
    return "" not in parts and ".." not in parts


def matching(paths: Sequence[str], patterns: Iterable[str], below: str = "") -> list[str]:
    """Return the paths that match, where the patterns are relative to the folder `below`."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
    from_the_top = [glob.escape(below) + pattern for pattern in _with_contents(patterns)]
    return glob.globfilter(paths, from_the_top, flags=flags)


def split_exclusions(patterns: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the plain patterns, and then those that start with `!`, without it."""
    included = [pattern for pattern in patterns if not pattern.startswith("!")]
    excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return included, excluded


def not_allowed(paths: Sequence[str], patterns: Sequence[str], below: str = "") -> list[str]:
    """Return the paths that an exclusion matches, or that the plain patterns, if any, do not."""
    included, excluded = split_exclusions(patterns)
    refused = set(matching(paths, excluded, below))
    if included:
        refused |= set(paths) - set(matching(paths, included, below))
    return sorted(refused)


def find_files(root: Path, patterns: Iterable[str]) -> list[str]:
    """Return the matching files, from the root. Wildcards skip hidden names, as a shell's do."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.NODIR | glob.BRACE
    found = glob.glob(_with_contents(patterns), root_dir=root, flags=flags)
    return sorted(filter(_stays_inside, found))


def among_files(root: Path, patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Return those of the paths that `find_files` would give."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.NODIR | glob.BRACE | glob.REALPATH
    return glob.globfilter(list(paths), _with_contents(patterns), root_dir=root, flags=flags)


def find_folders(root: Path, patterns: Iterable[str]) -> set[str]:
    """Return the folders that `find_files` looks into. The root is the empty path."""
    from wcmatch import glob

    folder_patterns: set[str] = set()
    for pattern in map(PurePosixPath, _with_contents(patterns)):
        folder_patterns.update(f"{parent}/" for parent in pattern.parents[:-1])
        if pattern.name == "**":
            folder_patterns.add(f"{pattern}/")
    if not folder_patterns:
        return {""}
    found = glob.glob(sorted(folder_patterns), root_dir=root, flags=glob.GLOBSTAR | glob.BRACE)
    folders = [folder.removesuffix("/") for folder in found]
    return {"", *filter(_stays_inside, folders)}


def find_contents(root: Path, patterns: Iterable[str]) -> dict[str, bool]:
    """Return the files that match or are in a folder that does, each with whether it matched.

    Inside a folder, hidden names count, and a link is listed and not followed.
    """
    from wcmatch import glob

    found: dict[str, bool] = {}
    for match in glob.glob(_normalized(patterns), root_dir=root, flags=glob.GLOBSTAR | glob.BRACE):
        if (root / match).is_file():
            found[match] = True
        for file in _files_and_links_in(root / match):
            found.setdefault(str(file.relative_to(root)), False)
    return {
        path: has_matched
        for path, has_matched in found.items()
        if _stays_inside(path) and ".git" not in path.split("/")
    }


def _files_and_links_in(folder: Path) -> Iterator[Path]:
    """Yield them at any depth, and no socket or pipe."""
    for parent, folders, files in os.walk(folder):
        for name in (*files, *folders):
            path = Path(parent, name)
            if path.is_symlink() or path.is_file():
                yield path
