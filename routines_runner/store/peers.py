"""Make the worktrees of a repository with no main checkout into one project."""

from routines_runner.definition.generated import Generated
from routines_runner.models.project import Project
from routines_runner.repo.project import choose_home, has_only_peers
from routines_runner.store.state import Store


def unite_peers(store: Store, project: Project) -> bool:
    """Give the project one home, and move there what is stored under another worktree.

    That is left by a home that was removed, or by 0.1.0. Return whether this can apply.
    """
    if not (project.token and has_only_peers(project)):
        return False
    stored = store.projects.peers_of(project)
    home = choose_home(project, [peer.top for peer in (*stored, project)])
    for peer in stored:
        # A running attempt settles under the id that it was claimed with.
        if home and peer.id != home.id and all(r.project != peer.id for r in store.runs.running()):
            Generated(peer).move_to(home)
            store.projects.merge(peer, home)
    return True
