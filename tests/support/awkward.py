"""Repositories as people really have them. Each function turns a plain one into one of them."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.missing import need, skip_without
from tests.support.repo import Repo

NEW_GIT = Path(__file__).parents[2] / ".tools/git/bin/git"


def use_new_git(folder):
    if not NEW_GIT.exists():
        skip_without("conda-forge's git")
    folder.mkdir()
    (folder / "git").symlink_to(NEW_GIT.resolve())
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


def add_remote(repo, name="origin"):
    remote = Repo(repo.root.with_name(f"{name}.git"))
    repo.git("init", "-q", "--bare", "-b", repo.git("branch", "--show-current"), remote.root)
    repo.git("remote", "add", name, remote.root)
    repo.git("push", "-qu", name, "HEAD")
    return remote


def add_hook(remote, condition, complaint):
    """The remote refuses a new commit, which the condition reads on stdin, unless it holds."""
    script = f"""#!/bin/sh
        for commit in $(git rev-list $3 --not --all); do
            git cat-file commit $commit | {condition} || {{ echo "{complaint}"; exit 1; }}
        done"""
    remote.write("hooks/update", script).chmod(0o755)


def identify(repo):
    repo.git("config", "user.name", "Owner")
    repo.git("config", "user.email", "owner@example.com")


def sign_with_ssh(repo):
    need("ssh-keygen")
    key = Path.home() / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    identify(repo)
    for setting in (("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "true")):
        repo.git("config", *setting)
    return key


def add_submodule(repo, name="lib"):
    library = Repo.create(repo.root.parent / name)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", f"../{name}", name)
    repo.git("commit", "-qm", "Add a submodule")
    return library


def line_ends(repo):
    repo.commit({"dos.txt": "a\r\nb\r\n"})
    repo.commit({".gitattributes": "*.txt text\n"})


def lfs(repo):
    need("git-lfs")
    repo.commit({"early.txt": "committed before it was tracked\n"})
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": "*.txt filter=lfs diff=lfs merge=lfs -text\n", "big.txt": "big"})


def git_crypt(repo):
    need("git-crypt")
    repo.git("crypt", "init")
    repo.commit({".gitattributes": "*.txt filter=git-crypt diff=git-crypt\n", "secret.txt": "s"})


def salted_filter(repo):
    """Like sops, it never gives the same blob twice."""
    repo.git("config", "filter.salt.clean", "echo $$; cat")
    repo.git("config", "filter.salt.smudge", "tail -n +2")
    repo.git("config", "filter.salt.required", "true")
    repo.commit({".gitattributes": "salted filter=salt\n", "salted": "s\n"})


def submodules(repo):
    shutil.rmtree(add_submodule(repo).root)  # so that a run cannot clone it
    add_submodule(repo, "unused")
    repo.git("submodule", "deinit", "-q", "unused")
    Repo.create(repo.root / "stray")
    repo.git("add", "stray")
    repo.git("commit", "-qm", "Add a repository that .gitmodules lacks")


def reftable(repo):
    use_new_git(repo.root.with_name("new-git"))
    shutil.rmtree(repo.root / ".git")
    repo.git("init", "-q", "-b", "main", "--ref-format=reftable", "--object-format=sha256")
    repo.commit({"README.md": "A project.\n"})


def odd_settings(repo):
    settings = """
        color.ui=always color.diff=always diff.noprefix=true diff.mnemonicPrefix=true
        diff.external=false diff.context=0 diff.relative=true diff.suppressBlankEmpty=true
        diff.ignoreSubmodules=all core.abbrev=20 core.ignoreStat=true core.splitIndex=true
        core.logAllRefUpdates=false core.safecrlf=true log.showSignature=true
        format.pretty=oneline i18n.logOutputEncoding=UTF-16 merge.ff=false fetch.prune=true
        status.showUntrackedFiles=no log.showRoot=false core.bigFileThreshold=1
    """
    for setting in settings.split():
        repo.git("config", *setting.split("="))


def trunk_upstream(repo):
    """The default has another name, and so has the remote."""
    repo.git("branch", "-m", "trunk")
    add_remote(repo, "upstream")
    repo.git("branch", "feature")


def bare_with_worktrees(repo):
    bare = Repo(repo.root.with_name("bare.git"))
    repo.git("clone", "-q", "--bare", ".", bare.root)
    bare.git("worktree", "add", "-q", "../one", "main")
    bare.git("worktree", "add", "-q", "../two")
    return Repo(repo.root.with_name("one"))


def monorepo(repo):
    repo.routine("job", command="exit 1")
    repo.commit({"packages/app/README.md": "An app.\n"})
    return Repo(repo.root / "packages/app")


def signing(repo):
    sign_with_ssh(repo)


KINDS = (
    *(line_ends, lfs, git_crypt, salted_filter, submodules, reftable, odd_settings),
    *(trunk_upstream, bare_with_worktrees, monorepo, signing),
)
