"""`inbox` with many proposals and all their evidence."""

import resource
import statistics
import subprocess

from routines_runner.models.outcomes import Status
from routines_runner.models.records import Pass, Proposal
from routines_runner.models.runs import Item, Request, Run
from routines_runner.models.triggers import Trigger
from routines_runner.operations.projects import open_project, registered
from routines_runner.repo.messages import commit_message
from tests.benchmarks import bench, git_calls
from tests.support.repo import Repo

PROPOSALS = 50
NIGHTS = 3
TEST = "def test_it():\n    assert {}\n"


def project_with_proposals(root, count, nights=NIGHTS):
    """Each has changed a module and its test on several nights, and has passed `verify`."""
    repo = Repo.create(root)
    repo.routine("job", command="true", worktree=True)
    files = {f"src/m{n}.py": "0\n" for n in range(count)}
    files |= {f"tests/test_m{n}.py": TEST.format(0) for n in range(count)}
    base = repo.commit(files)
    ctx = registered(open_project(repo.root))
    for number in range(count):
        repo.git("switch", "-qc", f"routines/job--{number}", base)
        runs = [_night(ctx, repo, number, night) for night in range(1, nights + 1)]
        proposal = Proposal(
            id=runs[0].id,
            project=ctx.project.id,
            routine="job",
            item=str(number),
            branch=f"routines/job--{number}",
            base="main",
            bases=(base,),
            commits=tuple(run.commit for run in runs),
            run=runs[-1].id,
            summary=runs[-1].summary,
            updated_at=ctx.now,
            passes=(Pass(repo.git("rev-parse", "HEAD^{tree}"), "true"),),
        )
        ctx.store.proposals.add(proposal)
    repo.git("switch", "-q", "main")
    ctx.store.database.close()
    return repo


def _night(ctx, repo, number, night):
    id = f"{number:05}{night:05}"
    summary = f"Count to {night}"
    before = repo.git("rev-parse", "HEAD")
    files = {f"src/m{number}.py": f"{night}\n", f"tests/test_m{number}.py": TEST.format(night)}
    run = Run(
        id=id,
        project=ctx.project.id,
        routine="job",
        trigger=Trigger.MANUAL,
        occurrence=id,
        status=Status.SUCCEEDED,
        summary=summary,
        answer="I changed the module, and its test to match. " * 20,
        due_at=ctx.now,
        not_before=ctx.now,
        started_at=ctx.now,
        finished_at=ctx.now,
        request=Request(item=Item(str(number), "")),
        base_commit=before,
        commit=repo.commit(files, commit_message(summary, "job", id)),
    )
    ctx.store.runs.add(run)
    return run


def move_the_base(repo, commits, conflicts):
    """Commit to main. The last commit conflicts with some of the proposals."""
    for number in range(1, commits):
        repo.commit({f"src/other{number}.py": "0\n"})
    repo.commit({"src/last.py": "0\n"} | {f"src/m{n}.py": "else\n" for n in range(conflicts)})


def calls_of_inbox(repo, notes):
    notes.write_text("")
    subprocess.run(bench.command_in(repo, "inbox"), **bench.QUIETLY)
    return notes.read_text().split("\0")[:-1]


def _cpu_milliseconds(argv, repeats=9):
    """The median processor time of a command and its children."""
    took = []
    for _ in range(repeats):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(argv, **bench.QUIETLY)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        took.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return statistics.median(took) * 1000


def _row(name, count, *, has_moved):
    with bench.sandbox() as folder:
        repo = project_with_proposals(folder / "project", count)
        if has_moved:
            move_the_base(repo, commits=30, conflicts=10)
        argv = bench.command_in(repo, "inbox")
        times = [bench.ms(bench.milliseconds(argv)), bench.ms(_cpu_milliseconds(argv))]
        return [name, *times, len(calls_of_inbox(repo, git_calls.record_calls(folder)))]


def main():
    rows = [
        _row("One proposal", 1, has_moved=False),
        _row(f"{PROPOSALS} proposals", PROPOSALS, has_moved=False),
        _row("The same, once the base has moved", PROPOSALS, has_moved=True),
    ]
    bench.print_table(["`inbox`", "Wall", "CPU", "git processes"], rows)
