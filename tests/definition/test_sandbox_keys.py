"""The keys `sandbox` and `network`."""

import pytest

from routines_runner.definition.grants import excess, grant_for
from routines_runner.models.routine import SandboxOptions


@pytest.mark.parametrize(
    ("less", "more", "difference"),
    [
        ("sandbox: true", "", "sandbox: true → not set"),
        ("sandbox: true", "sandbox: false", "sandbox: true → false"),
        ("", "sandbox: false", "sandbox: not set → false"),
        ("sandbox: true", "sandbox: {read: [~/a]}", "sandbox adds read ~/a"),
        ("sandbox: {read: /a}", "sandbox: {write: /a}", "sandbox adds write /a"),
        ("sandbox: true", "sandbox: {unix_sockets: true}", "sandbox adds unix_sockets"),
        ("sandbox: true", "sandbox: {system_trust: true}", "sandbox adds system_trust"),
        ("sandbox: true", "sandbox: {host_loopback: true}", "sandbox adds host_loopback"),
        ("sandbox: true", "sandbox: true\nnetwork: [*.A.com]", "network adds *.a.com"),
    ],
)
def test_dropping_or_widening_it_asks_for_more(folder, less, more, difference):
    less = folder.routine(less)
    more = folder.routine(more)
    assert excess(grant_for(less), more) == [difference]
    assert excess(grant_for(more), less) == []


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("network: a.com", "`network` does nothing without `sandbox: true`"),
        ("sandbox: false\nnetwork: a.com", "`network` does nothing without `sandbox: true`"),
        ("sandbox: true\nnetwork: '*'", "'*' is not a host"),
        ("sandbox: true\nnetwork: '*.com'", "'*.com' is not a host"),
        ("sandbox: true\nnetwork: https://a.com", "is not a host"),
        ("sandbox: true\nnetwork: a.com:70000", "is not a host"),
        ("sandbox: true\nnetwork: localhost", "write localhost:PORT"),
        ("sandbox: {read: [data]}", "'data' is not a whole path"),
        ("sandbox: {write: [~/a/../..]}", "is not a whole path"),
        ("sandbox: {reed: [/a]}", "did you mean 'read'?"),
        ("sandbox: [/a]", "write true, false or"),
        ("sandbox: maybe", "neither true nor false"),
    ],
)
def test_a_mistake_is_an_error(folder, keys, complaint):
    [error] = folder.keys(keys).errors
    assert complaint in error.message


def test_the_config_gives_it_to_every_routine_and_switching_it_off_is_noticed(folder):
    folder.write("plain.md", "---\nnetwork: a.com\n---\nGo.")
    folder.write("off.md", "---\nsandbox: false\n---\nGo.")
    plain, off = map(folder.library(sandbox=True).require, ("plain", "off"))
    assert (plain.valid().sandbox, plain.problems) == (SandboxOptions(), [])
    assert not off.valid().sandbox and "switches off the sandbox" in off.problems[0].message


@pytest.mark.parametrize(
    ("keys", "warns"),
    [("", True), ("worktree: true", False), ("permissions: read-only", False)],
)
def test_check_warns_where_a_run_could_edit_what_a_gate_executes(folder, keys, warns):
    problems = folder.keys(f"sandbox: true\ngate: ./ready\nfor_each: ./list\n{keys}").problems
    assert ["runs outside the sandbox" in p.message for p in problems] == [True] * 2 * warns
