"""The git directory that a run's steps use, and the way back for the commits that they make.

It borrows the repository's objects and has copies of its refs. So whatever a step does to the
stash, hooks, config, branches or tags stays in there. Nothing that it does has to succeed for its
commits to be saved: the runner fetches them afterwards.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from routines_runner.repo.config import Setting, write_config
from routines_runner.repo.git import Git, git_dir, git_of
from routines_runner.repo.worktree import Worktree
from routines_runner.system.files import remove_path, remove_tree, start_of

PUBLIC_REFS = ("refs/heads", "refs/remotes", "refs/tags")
_WITH_A_REMOTE = ("fetch", "pull", "update by push")  # as a reflog's entries start
REMOTES = "refs/remotes/"
_REF_FORMAT = "--format=%(objectname) %(refname)"
_MOVE = re.compile(r"^\w+ ([0-9a-f]{40,64}) [^\t\n]*\t?([^\0\n]{0,200})", re.MULTILINE)
_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40,64})\n?")

Move = tuple[str, str]  # a commit that a ref went to, and git's words for how it got there


def lend(worktree: Worktree, refs: Sequence[str], settings: Iterable[Setting] = ()) -> None:
    """Have git in the worktree use a private directory, with those refs and settings."""
    private = worktree.private
    draft = private.with_suffix(".new")
    remove_tree(draft)
    draft.mkdir(mode=0o700)
    _lend_refs(worktree, draft, refs)
    shutil.copy2(worktree.admin / "index", draft)
    (draft / "HEAD").write_text(worktree.first_commit() + "\n")
    equip(worktree, draft, settings)
    draft.rename(private)
    _point(worktree, private)


def equip(worktree: Worktree, folder: Path, settings: Iterable[Setting] = ()) -> None:
    """Write the parts of a private directory that git obeys."""
    common = git_dir(worktree.project)
    hashing = worktree.config.get("extensions.objectformat", ["local"]) or "sha1"
    write_config(folder / "config", [*settings, *plain_settings(hashing)])
    _repair(worktree, folder)
    (folder / "objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")
    for name in ("shallow", "info/exclude", "info/attributes"):
        remove_path(folder / name)
        if (common / name).is_file():
            shutil.copyfile(common / name, folder / name)
    if (worktree.admin / "git-crypt").exists():
        (folder / "git-crypt").symlink_to((worktree.admin / "git-crypt").resolve())


def plain_settings(hashing: str) -> list[Setting]:
    """Return the config of a repository that keeps all that the runner has to read back."""
    return [
        ("core.repositoryformatversion", "1"),
        ("core.logallrefupdates", "always"),
        ("core.splitindex", "false"),
        ("core.fsync", "objects,reference"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        ("extensions.objectformat", hashing),
    ]


def end_loan(worktree: Worktree) -> None:
    """Have git in the worktree use the repository, for a person who looks at a kept one."""
    _point(worktree, worktree.admin)


def import_commits(worktree: Worktree, before: str, moved: Mapping[str, str]) -> str:
    """Bring the steps' commits into the repository, and return HEAD's. Safe to repeat.

    `before` is where the worktree's own HEAD is, and `moved` is what `moved_refs` returns. HEAD's
    moves are repeated in the worktree's own reflog, by which the snapshot finds every one.
    """
    if not worktree.private.is_dir():
        return before
    moves = _moves(worktree, before, moved)
    if all(commit == before for commit, _ in moves):
        return before
    fetch(worktree, [commit for commit, _ in moves])
    for commit, how in moves:
        worktree.refs("update-ref", "--no-deref", "-m", how or "-", "HEAD", commit)
    worktree.refs.ask("read-tree", "HEAD")  # for a person who looks at a kept worktree
    _import_large_files(worktree.private / "lfs/objects", git_dir(worktree.project) / "lfs/objects")
    head, _ = moves[-1]
    return head


def fetch(worktree: Worktree, commits: Iterable[str]) -> None:
    """Copy commits from the private directory to the repository, or raise if they are not whole."""
    wanted = "".join(f"{commit}\n" for commit in set(commits))
    flags = ["-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin"]
    if (git_dir(worktree.project) / "shallow").exists():
        flags.append("--update-shallow")  # which would cut a whole history short
    git = worktree.refs.with_setting("protocol.file.allow=always", "protocol.version=2")
    git("fetch", *flags, "--", str(worktree.private), stdin=wanted)
    if (worktree.private / "shallow").exists():  # git only warns of a commit without its parents
        git("rev-list", "--quiet", "--stdin", "--not", "--all", stdin=wanted)


def lent_refs(worktree: Worktree) -> dict[str, str]:
    """Return the refs as they were lent. The owner may have moved any of them since."""
    record = _record_of_lent_refs(worktree)
    return _by_name(os.fsdecode(record.read_bytes())) if record.exists() else {}


def moved_refs(worktree: Worktree) -> dict[str, str]:
    """Return the refs that the steps have made or moved, with where each is now."""
    if not worktree.private.is_dir():
        return {}
    _repair(worktree, worktree.private)
    lent = lent_refs(worktree)
    now = _by_name(inside(worktree).ask("for-each-ref", _REF_FORMAT) or "")
    return {ref: target for ref, target in now.items() if lent.get(ref) != target}


def reflog(worktree: Worktree, ref: str) -> list[Move]:
    """Return a ref's moves, oldest first. They outlast refs that a step has wrecked."""
    file = worktree.private / "logs" / ref
    return _MOVE.findall(file.read_text("utf-8", "replace")) if file.is_file() else []


def came_from_a_remote(worktree: Worktree, ref: str, target: str) -> str | None:
    """If a fetch, a pull or a push has put the ref there, return git's words for that."""
    how = dict(reflog(worktree, ref)).get(target, "")
    is_a_merge = how.startswith("pull") and ref.startswith("refs/heads/")
    if is_a_merge or not how.startswith(_WITH_A_REMOTE):
        return None
    return how


def inside(worktree: Worktree) -> Git:
    """Return git in the private directory. A sandbox's must have been disarmed."""
    return git_of(worktree.project).within(worktree.private, GIT_DIR=str(worktree.private))


def _lend_refs(worktree: Worktree, folder: Path, patterns: Sequence[str]) -> None:
    lines = []
    for line in worktree.refs("for-each-ref", f"{_REF_FORMAT} %(symref)", *patterns).split("\n"):
        entry, _, target = line.rpartition(" ")
        ref = entry.partition(" ")[2]
        if entry and ref != "refs/stash":
            lines.append(f"{entry}\n")
        if target and ref.startswith(REMOTES):  # so that `origin/HEAD` names the default branch
            (folder / ref).parent.mkdir(parents=True, exist_ok=True)
            (folder / ref).write_bytes(os.fsencode(f"ref: {target}\n"))
    for file in (folder / "packed-refs", _record_of_lent_refs(worktree)):
        file.write_bytes(os.fsencode("".join(lines)))


def _moves(worktree: Worktree, before: str, moved: Mapping[str, str]) -> list[Move]:
    """Return each commit that the steps have made, named or stashed, and last HEAD's.

    What they only fetched or looked at is left out: in a shallow clone, it may not be whole.
    """
    been_at = list(dict.fromkeys(reflog(worktree, "HEAD")))
    named = {commit for commit, _ in reflog(worktree, "refs/stash")}
    for ref, tip in moved.items():
        if not (ref.startswith(REMOTES) or came_from_a_remote(worktree, ref, tip)):
            named.add(tip)
    # A tag gives way to its commit, and what the steps have deleted is left out.
    commits = inside(worktree).resolve_all("HEAD", *named, *dict(been_at), or_raise=True)
    head = commits.get("HEAD", before)  # on a branch with no commit yet, it is where it began
    visited = [(at, how) for at, how in been_at if at == head or not how.startswith("checkout: ")]
    unvisited = [(tip, "branch: made by the run") for tip in named - dict(visited).keys()]
    moves = [(commits[tip], how) for tip, how in (*unvisited, *visited) if tip in commits]
    return [*moves, (head, "checkout: as the run left it")]


def _repair(worktree: Worktree, folder: Path) -> None:
    """Add what git needs to take the folder for a repository."""
    for name in ("objects/info", "info", "refs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not _HEAD.fullmatch(start_of(folder / "HEAD")):
        remove_path(folder / "HEAD")
        (folder / "HEAD").write_text(worktree.refs("rev-parse", "HEAD") + "\n")


def _point(worktree: Worktree, target: Path) -> None:
    if worktree.exists():
        remove_path(worktree.folder / ".git")
        (worktree.folder / ".git").write_bytes(b"gitdir: " + bytes(target) + b"\n")


def _record_of_lent_refs(worktree: Worktree) -> Path:
    return worktree.admin / "routines-lent-refs"


def _by_name(listing: str) -> dict[str, str]:
    entries = (line.partition(" ") for line in listing.split("\n") if line)
    return {ref: target for target, _, ref in entries}


def _import_large_files(source: Path, store: Path) -> None:
    """Move the Git LFS objects that match their hashes into the repository's store.

    A commit holds only the hash of such a file, so fetching it brings no content.
    """
    for file in source.glob("??/??/*"):
        target = store / file.relative_to(source)
        if file.is_file() and not target.exists():
            with file.open("rb") as content:
                is_sound = hashlib.file_digest(content, "sha256").hexdigest() == file.name
            if is_sound:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
