import json
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest
import yaml

from routines_runner.definition.keys import KEYS
from routines_runner.operations.catalog import TEMPLATES
from tests.support.repo import Repo

ROOT = Path(__file__).parents[2]
SKILL = ".claude/skills/routines/SKILL.md"
SERVER = {"command": "routines", "args": ["mcp"]}


def test_init_writes_a_first_routine_and_the_skill_that_this_repository_has(repo):
    repo.routines("init")
    assert [(r["name"], r["state"]) for r in repo.json("list")] == [
        ("nightly-review", "off"),
        ("nightly-review-fix", "off"),
    ]
    assert (repo.root / SKILL).read_text() == (ROOT / SKILL).read_text()
    assert not (repo.root / ".mcp.json").exists()


def test_init_keeps_what_is_there(repo):
    repo.routine("mine", "Mine.")
    repo.routine("_project", verify="make check")
    repo.commit({SKILL: "Mine.", ".mcp.json": '{"mcpServers": {"routines": {"command": "mine"}}}'})
    assert repo.routines("init", "--mcp").out.count("Kept") == 4
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_server_joins_the_others_in_a_file_that_stays_private(repo, mark):
    others = {"mcpServers": {"db": {"command": "dé"}}, "other": 1}
    file = repo.write(".mcp.json", mark + json.dumps(others))
    file.chmod(0o600)
    repo.routines("init", "--mcp")
    others["mcpServers"]["routines"] = SERVER
    assert json.loads(file.read_text()) == others
    assert file.stat().st_mode & 0o777 == 0o600


def test_half_a_character_in_mcp_json_is_kept_as_it_was_written(repo):
    file = repo.write(".mcp.json", r'{"note": "\ud83d"}')
    repo.routines("init", "--mcp")
    assert json.loads(file.read_text())["note"] == "\ud83d"


@pytest.mark.parametrize(
    "text", ['{"mcpServers": {},}', "[]", '{"mcpServers": []}', "[" * 100_000], ids=lambda t: t[:20]
)
def test_a_broken_mcp_json_stops_init_before_it_writes_anything(repo, text):
    repo.commit({".mcp.json": text})
    assert ".mcp.json" in repo.routines("init", "--mcp", code=2).err
    assert repo.git("status", "--porcelain") == ""


def test_the_wheel_holds_the_templates_and_the_skill(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    wanted = {str(file.relative_to(TEMPLATES.parents[1])) for file in TEMPLATES.rglob("*.md")}
    assert "routines_runner/templates/skill.md" in wanted <= set(zipfile.ZipFile(wheel).namelist())


def test_the_schema_has_every_key_and_takes_every_template(repo):
    schema = json.loads(repo.routines("schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert {*KEYS, "schedule", "tz"} <= set(schema["properties"])
    for file in (TEMPLATES / "catalog").rglob("*.md"):
        frontmatter = file.read_text().split("---\n")[1].replace(" on: ", ' "on": ')
        jsonschema.validate(yaml.safe_load(frontmatter), schema)


@pytest.mark.parametrize(
    "keys", [{"permissions": "all"}, {"retries": 11}, {"engine": "hal"}, {"tz": 5}, {"timeout": 5}]
)
def test_the_schema_and_check_refuse_the_same_mistakes(repo, keys):
    repo.routine("bad", "Go.", **keys)
    repo.routines("check", code=1)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(keys, json.loads(repo.routines("schema").out))


def test_the_hook_checks_the_worktree_that_is_being_committed(repo, installed, tmp_path):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    linked = Repo(tmp_path / "linked")
    repo.git("worktree", "add", "-q", str(linked.root))
    linked.routine("bad", "Go.", timeout=5)
    done = subprocess.run(hook["entry"].split(), cwd=linked.root, capture_output=True, text=True)
    assert (done.returncode, hook["pass_filenames"]) == (1, False)
    assert done.stdout.startswith(".claude/routines/bad.md:2: ")
