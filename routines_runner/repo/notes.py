"""A routine's notes, with their history, on a ref outside the branches."""

from datetime import datetime, timedelta

from routines_runner.models.project import Project
from routines_runner.repo.git import git_of, repository_lock
from routines_runner.repo.names import notes_ref
from routines_runner.system.hiding import sealed

LIMIT = 16 * 1024
_FILE = "notes.md"


def read_notes(project: Project, routine: str) -> str:
    return git_of(project).ask("cat-file", "blob", f"{notes_ref(project, routine)}:{_FILE}") or ""


def notes_at(project: Project, routine: str, moment: datetime) -> str | None:
    """Return them as they were before that second, in which a quick run may have replaced them."""
    git = git_of(project)
    commit = git.commit_at(notes_ref(project, routine), moment - timedelta(seconds=1))
    if commit is None:
        return None
    return git.ask("cat-file", "blob", f"{commit}:{_FILE}")


def write_notes(project: Project, routine: str, notes: str, message: str) -> None:
    git = git_of(project)
    ref = notes_ref(project, routine)
    notes = sealed(notes)
    with repository_lock(project, "notes"):
        if notes == read_notes(project, routine):
            return
        blob = git("hash-object", "-w", "--stdin", stdin=f"{notes}\n")
        tree = git("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n")
        parent = git.resolve(ref)
        git("update-ref", ref, git.commit(tree, [parent] if parent else [], message))


def move_notes(project: Project, old: str, new: str) -> None:
    """Give them to a routine's new name. Any that it had stay in the notes' history."""
    git = git_of(project)
    source = notes_ref(project, old)
    target = notes_ref(project, new)
    with repository_lock(project, "notes"):
        if git.ask("for-each-ref", "--format=%(refname)", source) != source:
            return
        notes = git("rev-parse", source)
        other = git.resolve(target)
        if other and not git.is_ancestor(notes, other):
            notes = git.commit(git.tree(notes), [notes, other], f"Take over the notes of {old}")
        git("update-ref", target, notes)
        git("update-ref", "-d", source)
        git("update-ref", target, notes)  # where case does not count, the two are one ref
