"""`output`: answers appended to a file."""

import os
from datetime import datetime

from routines_runner.errors import RoutinesError
from routines_runner.models.project import REPORTS_FOLDER, Project
from routines_runner.system import clock
from routines_runner.system.files import make_ignored_folder


def append_to_digest(project: Project, name: str, title: str, text: str, at: datetime) -> None:
    folder = project.root / REPORTS_FOLDER  # the root is a real path, and this must stay one
    file = (folder / name).resolve()
    if folder not in file.parents:
        raise RoutinesError(f"`output: {name}` leads outside {REPORTS_FOLDER}; remove the link")
    make_ignored_folder(folder)
    file.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with os.fdopen(os.open(file, flags, 0o666), "w", encoding="utf-8") as digest:
        digest.write(f"## {clock.iso(at)} {title}\n\n{text}\n\n")
