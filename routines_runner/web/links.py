"""The URLs of things."""

from urllib.parse import quote

from routines_runner.models.records import Proposal


def routine_url(project: str, name: str) -> str:
    return f"/projects/{project}/routines/{quote(name, safe='')}"


def run_url(run_id: str) -> str:
    return f"/runs/{run_id}"


def proposal_url(proposal: Proposal) -> str:
    return f"/projects/{proposal.project}/proposals/{proposal.id}"
