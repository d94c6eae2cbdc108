from pathlib import Path

import pytest

from routines_runner.engines.reader import tool_call
from routines_runner.models.tool_calls import ToolCall
from routines_runner.run import tool_calls
from routines_runner.run.footprint import Footprint


def bash(command):
    return tool_call("Bash", {"command": command})


@pytest.mark.parametrize(
    ("calls", "written", "ran_programs"),
    [
        ([tool_call("Write", {"file_path": "/r/a", "content": "x"})], "a", False),
        ([tool_call("Read", {"file_path": "b"})], "", False),
        ([tool_call("edit", {"filePath": "a"})], "a", False),
        ([tool_call("write_file", {"content": '"path": "a"', "file_path": "b"})], "b", False),
        ([ToolCall("apply_patch", "", edited=("/r/a", "/r/b"))], "a b", False),
        ([tool_call("shell", {"command": "/bin/bash -lc 'echo x > a; cat b'"})], "a", True),
        ([bash("ruff check ."), bash("sed -i s/x/y/ a"), bash("touch b")], "", True),
        ([bash("cd sub"), bash("echo > a; echo >> /r/b")], "b", True),
        ([bash("cat > a <<EOF\n> b\nEOF")], "a", True),
        ([bash("true\necho > a")], "a", True),
    ],
)
def test_only_an_edit_tools_path_and_a_redirections_target_are_certain(
    world, calls, written, ran_programs
):
    world.arm()
    run = world.run_once()
    tool_calls.record(run, calls)
    routine = world.ctx.library.require("job").valid()
    paths = frozenset(Path("/r", name) for name in written.split())
    footprint = Footprint.of(run, routine, Path("/r"))
    assert (footprint.written, footprint.ran_programs) == (paths, ran_programs)


@pytest.mark.parametrize(
    ("tool", "is_whole"),
    [("Grep", True), ("Bash", False), ("Agent", False), ("mcp__fs__put", False)],
)
def test_a_tool_that_is_not_known_to_only_read_may_have_written_anything(world, tool, is_whole):
    world.arm()
    run = world.run_once()
    tool_calls.record(run, [tool_call("Write", {"file_path": "a"}), tool_call(tool, {})])
    routine = world.ctx.library.require("job").valid()
    assert Footprint.of(run, routine, Path("/r")).is_whole is is_whole


def test_an_edit_through_a_link_is_one_of_its_target(tmp_path):
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    footprint = Footprint(frozenset([tmp_path / "CLAUDE.md"]), ran_programs=False, is_whole=True)
    assert footprint.lacks(tmp_path, ["AGENTS.md", "other"]) == ["other"]
