"""Fill a worktree's submodules from the local copies, without writing to the user's config."""

import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import remotes
from routines_runner.repo.diffs import GITLINK, changes
from routines_runner.repo.git import Git, git_dir, git_of, repository_lock
from routines_runner.system.files import remove_tree
from routines_runner.system.text import hashed

_NETWORK_SECONDS = 600
_TRACKING_REFS = "+refs/remotes/origin/*:refs/remotes/origin/*"


class Submodule(Struct, frozen=True):
    name: str
    path: str
    url: str
    commit: str


def gitlinks(git: Git, tree: str) -> dict[str, str]:
    """Return the commit of each nested repository that the tree points at, by its path."""
    entries = (entry.partition("\t") for entry in git.names("ls-tree", "-r", "-d", tree))
    return {path: about.split()[2] for about, _, path in entries if about.startswith(GITLINK)}


def added_gitlinks(git: Git, older: str, newer: str) -> list[str]:
    """Return the paths at which only the newer tree points at a nested repository."""
    changed = changes(git, older, newer).items() if older != newer else ()
    return [path for path, (old, new) in changed if new.mode == GITLINK != old.mode]


def submodules(git: Git, tree: str, named_in: str | None = None) -> Iterator[Submodule]:
    """Give the nested repositories that `.gitmodules`, here or in `named_in`, says where to get."""
    listed = git.ask("config", "-z", f"--blob={named_in or tree}:.gitmodules", "--list")
    settings = {
        key: value for key, _, value in (e.partition("\n") for e in (listed or "").split("\0"))
    }
    links = gitlinks(git, tree) if listed else {}
    for key, path in settings.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        url, update = (settings.get(f"submodule.{name}.{field}") for field in ("url", "update"))
        is_safe = not {"", ".."} & set(name.split("/"))  # the name becomes a folder's
        if key.endswith(".path") and is_safe and path in links and url and update != "none":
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
            for refspec in (_TRACKING_REFS.replace("remotes/origin", "heads", 1), submodule.commit):
                if not source.resolve(submodule.commit):
                    source(
                        "fetch",
                        "-q",
                        "--no-write-fetch-head",
                        "origin",
                        refspec,
                        seconds=_NETWORK_SECONDS,
                    )
        inner, inner_admin = folder / submodule.path, admin / "modules" / submodule.name
        _check_out(git_of(project).within(inner), inner_admin, copy, url, submodule.commit)
        _fill(project, source, url, inner, inner_admin, submodules(source, submodule.commit))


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
        git(
            "clone",
            "-q",
            "--no-checkout",
            "--origin=origin",
            "--",
            url,
            str(draft),
            seconds=_NETWORK_SECONDS,
        )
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
    git(
        "-c", "protocol.file.allow=always", "fetch", "-q", "--tags", "--", str(copy), _TRACKING_REFS
    )
    git("checkout", "-q", "--detach", commit)


def share_keys(source: Path, admin: Path) -> None:
    """git-crypt looks for its keys in each checkout's own git directory."""
    if (source / "git-crypt").is_dir():
        (admin / "git-crypt").symlink_to(source / "git-crypt")


def _absolute(url: str, owners_url: str) -> str:
    """Resolve an address such as `../lib.git` as git does."""
    if not url.startswith(("./", "../")):
        return url
    base = owners_url.rstrip("/") + "/"
    for part in url.split("/"):
        if part != ".":
            base = re.sub(r"[^/:]*/$", "", base) if part == ".." else f"{base}{part}/"
    return base.rstrip("/")
