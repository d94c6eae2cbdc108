"""Fill a worktree's submodules from the local copies, without writing to the user's config."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import remotes
from routines_runner.repo.diffs import GITLINK, Entry, changes
from routines_runner.repo.git import Git, git_dir, git_of, repository_lock
from routines_runner.system.files import remove_tree
from routines_runner.system.text import hashed

_NETWORK_SECONDS = 600
_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"
_TRACKING_REFS = "+refs/remotes/origin/*:refs/remotes/origin/*"


class Submodule(Struct, frozen=True):
    name: str
    path: str
    url: str
    commit: str


def folders_of(git: Git, tree: str) -> dict[str, Entry]:
    """Return a tree's folders at every depth, with the nested repositories that it points at."""
    folders = {}
    for line in git.names("ls-tree", "-r", "-d", tree):
        about, _, path = line.partition("\t")
        mode, _, id = about.split()
        folders[path] = Entry(mode, id)
    return folders


def gitlinks(folders: Mapping[str, Entry]) -> dict[str, str]:
    """Return the commit of each of those that is a nested repository."""
    return {path: entry.id for path, entry in folders.items() if entry.mode == GITLINK}


def added_gitlinks(git: Git, older: str, newer: str) -> list[str]:
    """Return the paths at which only the newer tree points at a nested repository."""
    if older == newer:
        return []
    changed = changes(git, older, newer).items()
    return [path for path, (old, new) in changed if new.mode == GITLINK and old.mode != GITLINK]


def submodules(git: Git, tree: str, named_in: str | None = None) -> Iterator[Submodule]:
    """Give the nested repositories that `.gitmodules`, here or in `named_in`, says where to get."""
    listed = git.ask("config", "-z", f"--blob={named_in or tree}:.gitmodules", "--list")
    if not listed:
        return
    entries = (entry.partition("\n") for entry in listed.split("\0"))
    settings = {key: value for key, _, value in entries}
    links = gitlinks(folders_of(git, tree))
    for key, path in settings.items():
        if not (key.endswith(".path") and path in links):
            continue
        name = key.removeprefix("submodule.").removesuffix(".path")
        url = settings.get(f"submodule.{name}.url")
        is_wanted = settings.get(f"submodule.{name}.update") != "none"
        is_safe = not {"", ".."} & set(name.split("/"))  # the name becomes a folder's
        if url and is_wanted and is_safe:
            yield Submodule(name, path, url, links[path])


def fill(project: Project, folder: Path, admin: Path, commit: str, named_in: str) -> None:
    """Check out the submodules of `commit`, in the worktree whose git directory is `admin`."""
    if (folder / ".gitmodules").exists():
        git = git_of(project)
        remote = remotes.remote_of(project, "")
        url = git.ask("config", f"remote.{remote}.url") or str(project.top)
        _fill(project, git, url, folder, admin, submodules(git, commit, named_in))


def _fill(
    project: Project,
    owner: Git,
    owners_url: str,
    folder: Path,
    admin: Path,
    wanted: Iterable[Submodule],
) -> None:
    for submodule in wanted:
        configured = owner.ask("config", f"submodule.{submodule.name}.url")
        copy = _local_copy(owner, submodule)
        if copy and not configured:  # deinitialised
            continue
        url = configured or _absolute(submodule.url, owners_url)
        with repository_lock(project, "submodules"):
            copy = copy or _cached_clone(project, url)
            # Its own `core.worktree` may name a folder that is not there.
            source = owner.within(copy, GIT_DIR=str(copy), GIT_WORK_TREE=str(copy))
            _fetch_if_missing(source, submodule.commit)
        inner = folder / submodule.path
        inner_admin = admin / "modules" / submodule.name
        _check_out(git_of(project).within(inner), inner_admin, copy, url, submodule.commit)
        _fill(project, source, url, inner, inner_admin, submodules(source, submodule.commit))


def _fetch_if_missing(git: Git, commit: str) -> None:
    """Fetch the branches, and then the commit itself if none of them has it."""
    for refspec in (_BRANCHES, commit):
        if not git.resolve(commit):
            git("fetch", "-q", "--no-write-fetch-head", "origin", refspec, seconds=_NETWORK_SECONDS)


def _local_copy(owner: Git, submodule: Submodule) -> Path | None:
    modules = Path(owner("rev-parse", "--absolute-git-dir"), "modules")
    places = (owner.folder / submodule.path / ".git", modules / submodule.name)
    return next((place for place in places if (place / "HEAD").exists()), None)


def _cached_clone(project: Project, url: str) -> Path:
    """Clone, once, a submodule that the user has never initialised."""
    folder = git_dir(project) / "routines/modules" / hashed(url)[:16]
    if not folder.exists():
        draft = folder.with_suffix(".new")
        remove_tree(draft)
        # The address comes from a committed file, so git's limits for submodules apply.
        git = git_of(project).within(project.top, GIT_PROTOCOL_FROM_USER="0")
        flags = ("-q", "--no-checkout", "--origin=origin")
        git("clone", *flags, "--", url, str(draft), seconds=_NETWORK_SECONDS)
        draft.rename(folder)
    return folder / ".git"


def _check_out(git: Git, admin: Path, copy: Path, url: str, commit: str) -> None:
    """Make a repository that borrows the copy's objects."""
    admin.parent.mkdir(parents=True, exist_ok=True)
    hashing = f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}"
    git("init", "-q", "--template=", hashing, f"--separate-git-dir={admin}")
    (admin / "objects/info/alternates").write_bytes(bytes(copy / "objects"))
    if (copy / "shallow").exists():
        shutil.copy(copy / "shallow", admin)
    git("remote", "add", "--", "origin", url)
    filters = git.ask("config", "-z", f"--file={copy / 'config'}", "--get-regexp", r"^filter\.")
    for setting in filter(None, (filters or "").split("\0")):
        git("config", "--", *setting.split("\n", 1))
    share_keys(copy, admin)
    locally = git.with_setting("protocol.file.allow=always")
    locally("fetch", "-q", "--tags", "--", str(copy), _TRACKING_REFS)
    git("checkout", "-q", "--detach", commit)


def share_keys(source: Path, admin: Path) -> None:
    """Link git-crypt's keys, which it looks for in each checkout's own git directory."""
    if (source / "git-crypt").is_dir():
        (admin / "git-crypt").symlink_to(source / "git-crypt")


def _absolute(url: str, owners_url: str) -> str:
    """Resolve an address such as `../lib.git` as git does."""
    if not url.startswith(("./", "../")):
        return url
    base = owners_url.rstrip("/") + "/"
    for part in url.split("/"):
        if part == "..":
            base = re.sub(r"[^/:]*/$", "", base)
        elif part != ".":
            base += f"{part}/"
    return base.rstrip("/")
