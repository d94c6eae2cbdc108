"""Path patterns: `*` stays within a folder, `**` crosses folders, and a folder means all in it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath


def _with_contents(patterns: Iterable[str]) -> list[str]:
    bare = [str(PurePosixPath(pattern)) for pattern in patterns]
    bare = ["**" if pattern == "." else pattern for pattern in bare]
    return bare + [f"{pattern}/**" for pattern in bare if not pattern.endswith("*")]


def matching(paths: Sequence[str], patterns: Iterable[str], below: str = "") -> list[str]:
    """Return the paths that match, where the patterns are relative to the folder `below`."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
    whole = [glob.escape(below) + pattern for pattern in _with_contents(patterns)]
    return glob.globfilter(paths, whole, flags=flags)


def find_files(root: Path, patterns: Iterable[str]) -> list[str]:
    """Relative paths of the matching files. Wildcards pass over hidden names, as a shell's do."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.NODIR | glob.BRACE
    found = glob.glob(_with_contents(patterns), root_dir=root, flags=flags)
    # Braces can spell a way out of the root that the pattern does not show.
    return sorted(path for path in found if not {"", ".."} & set(path.split("/")))


def among_files(root: Path, patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Those of the paths that `find_files` would give."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.NODIR | glob.BRACE | glob.REALPATH
    return glob.globfilter(list(paths), _with_contents(patterns), root_dir=root, flags=flags)


def find_folders(root: Path, patterns: Iterable[str]) -> set[str]:
    """The folders that `find_files` looks into. The root is the empty path."""
    from wcmatch import glob

    ways = {
        f"{way}/"
        for pattern in map(PurePosixPath, _with_contents(patterns))
        for way in (*pattern.parents[:-1], *([pattern] if pattern.name == "**" else []))
    }
    found = glob.glob(sorted(ways), root_dir=root, flags=glob.GLOBSTAR | glob.BRACE) if ways else []
    folders = (folder.removesuffix("/") for folder in found)
    return {"", *(folder for folder in folders if not {"", ".."} & set(folder.split("/")))}


def find_contents(root: Path, patterns: Iterable[str]) -> dict[str, bool]:
    """Return the matching files as True, and as False all that is inside a matching folder.

    Inside a folder, hidden names count, and a link is listed and not followed.
    """
    from wcmatch import glob

    found: dict[str, bool] = {}
    bare = [str(PurePosixPath(pattern)) for pattern in patterns]
    for match in glob.glob(bare, root_dir=root, flags=glob.GLOBSTAR | glob.BRACE):
        if (root / match).is_file():
            found[match] = True
        for parent, folders, files in os.walk(root / match):
            links = (name for name in folders if Path(parent, name).is_symlink())
            for file in (Path(parent, name) for name in (*files, *links)):
                if file.is_symlink() or file.is_file():  # not a socket or a pipe
                    found.setdefault(str(file.relative_to(root)), False)
    return {
        path: named
        for path, named in found.items()
        if not {"", "..", ".git"} & set(path.split("/"))
    }
