import pytest
from msgspec.structs import replace

from routines_runner.models.tool_calls import ToolCall
from routines_runner.run import tool_calls
from routines_runner.system import paths
from routines_runner.system.secrets import set_secret

LIST = ToolCall("Bash", "ls\npwd", runs_a_shell=True)
WRITE = ToolCall("Write", '{"file_path": "a"}', edited=("a",))


@pytest.fixture
def run(world):
    world.arm()
    return world.run_once()


def test_calls_come_back_as_they_were_recorded(run):
    tool_calls.record(run, [LIST])
    tool_calls.record(run, [WRITE])
    assert tool_calls.read(run) == [LIST, WRITE]


def test_a_call_that_a_crash_has_cut_costs_no_other(run):
    tool_calls.record(run, [LIST, WRITE])
    [file] = paths.stream_file(run.id).parent.iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    tool_calls.record(run, [WRITE])
    assert tool_calls.read(run) == [LIST, WRITE]


def test_a_secret_in_a_call_is_not_kept(run):
    set_secret("TOKEN", "correct-horse-battery", in_keychain=False)
    tool_calls.record(run, [ToolCall("Bash", "login correct-horse-battery")])
    assert tool_calls.read(run) == [ToolCall("Bash", "login [redacted]")]


def test_a_coordinator_keeps_each_of_a_workers_calls_once(run):
    on_the_worker = replace(run, id="0" * 10)
    for call in (LIST, WRITE):
        tool_calls.record(on_the_worker, [call])
        tool_calls.record_new(run, tool_calls.latest(on_the_worker))
    assert tool_calls.read(run) == [LIST, WRITE]
