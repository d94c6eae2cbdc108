"""The variables that let the runner's own git and `gh` find their programs and their remote."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.system.environment import matches_any

_FOR_GIT = """
    PATH GIT_SSH GIT_SSH_* SSH_AUTH_SOCK GIT_ASKPASS GIT_SSL_* SSL_CERT_* CURL_CA_BUNDLE
    *_PROXY *_proxy GNUPGHOME GIT_LFS_* GH_* GITHUB_TOKEN
"""


def with_variables(project: Project, *layers: Mapping[str, str]) -> Project:
    """Return the project with those of the variables that git needs. Later layers win."""
    pairs = (pair for layer in layers for pair in layer.items())
    wanted = {name: value for name, value in pairs if matches_any(name, _FOR_GIT.split())}
    return replace(project, env=tuple(wanted.items()))


def git_variables(project: Project) -> dict[str, str]:
    """Return what to add to this process's environment.

    A routine's own PATH comes last: it can supply a filter, but cannot replace git.
    """
    env = dict(project.env)
    folders = (project.search_path, os.environ.get("PATH"), env.get("PATH"))
    entries = os.pathsep.join(filter(None, folders)).split(os.pathsep)
    if project.absolute_path_only:
        entries = [entry for entry in entries if entry.startswith("/")]
    return env | {"PATH": os.pathsep.join(entries)}
