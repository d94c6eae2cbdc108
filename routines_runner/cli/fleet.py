"""The `worker` and `fleet` commands, which run a worker and list the workers."""

import logging
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation
from routines_runner.cli.help import Command, group
from routines_runner.cli.layout import print_table
from routines_runner.cli.output import print_json, say
from routines_runner.models.fleet import Worker
from routines_runner.operations import administration
from routines_runner.system import clock, daemon_log

app = group("See the workers that take routines with `runs_on`.")


def worker(
    cli: typer.Context,
    labels: Annotated[
        list[str], typer.Option("--label", metavar="NAME", help="Take runs with this `runs_on`.")
    ],
    slots: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs at once.")] = 1,
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the history calls it.")
    ] = None,
) -> None:
    """Run attempts for the fleet on this machine, until Ctrl-C."""
    about = administration.describe_worker(name, labels, slots)
    logging.disable(logging.NOTSET)
    daemon_log.to_stderr()
    administration.run_worker(invocation(cli).store, about)


@app.command(cls=Command)
def status(cli: typer.Context, as_json: AsJson = False) -> None:
    """List the workers, their labels and what they are running."""
    workers = administration.workers(invocation(cli).store)
    if as_json:
        print_json(workers)
    elif workers:
        print_table(("Worker", "Labels", "Slots", "Running"), map(_row, workers))
    else:
        say("No worker is running; `routines worker --label NAME` starts one.")


def _row(worker: Worker) -> tuple[str, ...]:
    jobs = [f"{job.routine} ({job.run})" for job in worker.jobs]
    pauses = [f"{engine} is paused until {clock.stamp(at)}" for engine, at in worker.paused.items()]
    slots = f"{len(jobs)} of {worker.slots} busy"
    remarks = [*jobs, *pauses]
    if worker.mismatch:
        remarks.append(f"gets no runs, as {worker.mismatch}")
    return worker.name, ", ".join(worker.labels), slots, "; ".join(remarks)
