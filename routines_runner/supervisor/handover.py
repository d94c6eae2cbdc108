"""Push what a worker needs to the remote, and leave the attempt to the coordinator."""

import os
from contextlib import closing
from pathlib import Path

from routines_runner.messages.outbox import OUTBOUND_OFF
from routines_runner.models.fleet import Handover
from routines_runner.models.plan import RunPlan, setup_failed
from routines_runner.repo import remotes, transfer
from routines_runner.repo.names import run_ref
from routines_runner.run.credentials import credentials_of
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.leaks import Leaks
from routines_runner.run.log import RunLog


def hand_over(plan: RunPlan, folder: AttemptFolder) -> None:
    """Raises `Stop` if no worker could run it."""
    project, run, start = plan.project, plan.run, plan.start
    assert start and run.log
    if not plan.settings.outbound:
        raise setup_failed(f"A worker has to push its result, and {OUTBOUND_OFF}.")
    remote = remotes.remote_for(project, start.base)
    url = transfer.public_url(project, remote)
    if url is None:
        raise setup_failed(f"`runs_on` needs a remote for workers to clone; add `{remote}`.")
    # The runner's own commits are its to send. A person's unpushed branch is not.
    if not run.request.start_commit and not transfer.remote_has(project, remote, start.base_commit):
        raise setup_failed(
            f"{remote} lacks {start.base_commit[:10]}, the tip of {start.base}, so no worker can "
            f"start from it; push {start.base}, or set `base: {remote}/{start.base}`."
        )
    earlier = run.request.setback.work if run.request.setback else None
    given = {
        "start": run.request.start_commit and start.base_commit,
        "proposal": start.carried,
        "unfinished": start.unfinished,
        "earlier": earlier and (earlier.commit or earlier.handed_over),
    }
    refs = {
        run_ref(run.id, f"{run.attempts}-{n}"): c for n, c in given.items() if isinstance(c, str)
    }
    leaks = Leaks(plan, start, credentials_of(plan.routine, os.environ | plan.settings.env))
    if any(map(leaks.any_in, refs.values())):
        raise setup_failed(
            "The work that it starts from has a secret or a file over 100 MB, which must not be "
            "pushed to a worker; mend that in a run without `runs_on`."
        )
    with closing(RunLog(project, run.log)):  # which finds out now if it cannot be written
        transfer.upload(project, remote, refs)
    folder.handover.write(Handover(remote, url, Path(run.log).stat().st_size))
