import pytest
from msgspec.structs import replace

from routines_runner.triggers.footprint import Footprint


@pytest.mark.parametrize(
    ("calls", "written", "ran_programs"),
    [
        (['Write {"file_path": "ROOT/a", "content": "x"}', 'Read {"file_path": "b"}'], "a", False),
        (['edit {"filePath": "a"}', 'write_file {"content": "x", "file_path": "b"}'], "a b", False),
        (["apply_patch add ROOT/a, update ROOT/b"], "a b", False),
        (["shell /bin/bash -lc 'echo x > a; cat b'"], "a", True),
        (["Bash ruff check .", "Bash sed -i s/x/y/ a", "Bash touch b"], "", True),
        (["Bash cd sub", "Bash echo > a; echo >> ROOT/b"], "b", True),
        (["Bash cat > a <<EOF", "> b", "EOF"], "a", True),
    ],
)
def test_only_an_edit_tools_path_and_a_redirections_target_are_certain(
    world, repo, tmp_path, calls, written, ran_programs
):
    world.arm()
    log = tmp_path / "log"
    log.write_text("".join(f"09:00:00 tool   {c}\n" for c in calls).replace("ROOT", str(repo.root)))
    run, routine = replace(world.run_once(), log=str(log)), world.ctx.library.require("job").valid()
    paths = frozenset(repo.root / name for name in written.split())
    assert Footprint.of(run, routine, repo.root) == Footprint(paths, ran_programs)
