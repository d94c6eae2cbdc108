"""What a repository knows of the files in a patch, beyond their changed lines."""

from collections.abc import Sequence

from routines_runner.repo.git import Git


def marked_as_generated(git: Git, paths: Sequence[str]) -> dict[str, bool]:
    """Return what `linguist-generated` says of each path for which it is set.

    It goes by the checkout, so a proposal cannot mark its own files.
    """
    asked = "".join(f"{path}\0" for path in paths)
    fields = git("check-attr", "-z", "--stdin", "linguist-generated", stdin=asked).split("\0")
    return {
        path: value not in ("unset", "false")
        for path, value in zip(fields[::3], fields[2::3], strict=False)
        if value != "unspecified"
    }


def start_of_blob(git: Git, blob: str, size: int) -> str:
    """Return the first `size` bytes of a file's version, or nothing if git does not have it."""
    return git.run("cat-file", "blob", blob).stdout[:size].decode(errors="replace")
