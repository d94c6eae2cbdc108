"""What the sandbox adds to a run."""

from routines_runner.system import paths
from tests.benchmarks import bench
from tests.support.repo import Repo
from tests.support.sandbox import lend_runtime

RUNS = {
    "One step, in the checkout": {},
    "One step, in a worktree": {"worktree": True},
    "Three steps, in a worktree": {"worktree": True, "setup": "true", "verify": "true"},
}


def main():
    rows = []
    with bench.sandbox() as folder:
        lend_runtime(paths.state_folder())
        repo = Repo.create(folder / "project")
        for name, keys in RUNS.items():
            took = []
            for confined in (False, True):
                repo.routine("job", command="true", sandbox=confined, **keys)
                took.append(bench.milliseconds(bench.command_in(repo, "trigger", "job")))
            added = (took[1] - took[0]) / (3 if "setup" in keys else 1)
            rows.append([name, *(f"{ms:,.0f} ms" for ms in (*took, added))])
    bench.print_table(["`routines trigger`", "Without", "With", "Added for each step"], rows)
