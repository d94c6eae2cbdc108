"""Path patterns: `*` stays within a folder, `**` crosses folders, and a folder means all in it."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath


def _with_contents(patterns: Iterable[str]) -> list[str]:
    bare = [str(PurePosixPath(pattern)) for pattern in patterns]
    bare = ["**" if pattern == "." else pattern for pattern in bare]
    return bare + [f"{pattern}/**" for pattern in bare if not pattern.endswith("*")]


def matching(paths: Sequence[str], patterns: Iterable[str]) -> list[str]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
    return glob.globfilter(paths, _with_contents(patterns), flags=flags)


def find_files(root: Path, patterns: Iterable[str]) -> list[str]:
    """Relative paths of the matching files. Wildcards pass over hidden names, as a shell's do."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.NODIR | glob.BRACE
    found = glob.glob(_with_contents(patterns), root_dir=root, flags=flags)
    # Braces can spell a way out of the root that the pattern does not show.
    return sorted(path for path in found if not {"", ".."} & set(path.split("/")))
