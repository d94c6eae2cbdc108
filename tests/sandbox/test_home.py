"""What is taken out of the sandbox's home folder."""

import json

import pytest

from routines_runner.engines import ENGINES
from routines_runner.sandbox import home as private
from routines_runner.sandbox.engine_needs import NEEDS, hosts_of

LOGIN = ".local/share/opencode/auth.json"
OLD = {
    "a": {"type": "oauth", "access": "old", "refresh": "old"},
    "b": {"type": "api", "key": "old"},
}
RENEWED = {"type": "oauth", "access": "new", "refresh": "new"}


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.fixture
def inside(tmp_path):
    return tmp_path / "inside"


def test_every_engine_says_what_it_needs():
    assert NEEDS.keys() == ENGINES.keys()


def test_a_renewed_token_comes_back_but_no_new_kind_of_login(home, inside):
    save(home / LOGIN, json.dumps(OLD))
    lent = private.copy_engine_files(inside, "opencode", {"HOME": str(home)}, None)
    fetching = {"type": "wellknown", "enterpriseUrl": "https://a.test"}
    save(inside / LOGIN, json.dumps({"a": RENEWED | fetching, "b": fetching, "c": fetching}))
    private.copy_back(inside, lent)
    assert json.loads((home / LOGIN).read_text()) == OLD | {"a": RENEWED}
    assert (home / LOGIN).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("case", ["link", "rubbish", "a list", "logged in anew"])
def test_otherwise_the_persons_login_stays(home, inside, case):
    save(home / LOGIN, json.dumps(OLD))
    lent = private.copy_engine_files(inside, "opencode", {"HOME": str(home)}, None)
    new = json.dumps({"a": RENEWED})
    save(inside / LOGIN, {"rubbish": "{", "a list": '["a"]'}.get(case, new))
    if case == "link":
        (inside / LOGIN).symlink_to((inside / LOGIN).rename(home / "elsewhere"))
    if case == "logged in anew":
        save(home / LOGIN, json.dumps(OLD | {"a": RENEWED | {"refresh": "own"}}))
    before = (home / LOGIN).read_text()
    private.copy_back(inside, lent)
    assert (home / LOGIN).read_text() == before


def test_only_its_own_sessions_go_in_and_come_out(home, inside):
    own = home / "moved"
    save(own / "projects/p/resumed.jsonl", "1"), save(own / "projects/p/private.jsonl", "mine")
    env = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(own)}
    lent = private.copy_engine_files(inside, "claude", env, "resumed")
    folder = inside / ".claude/projects/p"
    assert [file.name for file in folder.iterdir()] == ["resumed.jsonl"]
    for name in (
        "resumed.jsonl",
        "private.jsonl",
        "new.jsonl",
        "memory/MEMORY.md",
        "../../CLAUDE.md",
    ):
        save(folder / name, "2")
    (folder / "link.jsonl").symlink_to(own / "projects/p/private.jsonl")
    private.copy_back(inside, lent)
    found = {file.name: file.read_text() for file in own.rglob("*.*")}
    assert found == {"resumed.jsonl": "2", "private.jsonl": "mine", "new.jsonl": "2"}


def test_an_engines_endpoint_comes_from_its_own_variables_and_the_persons_settings(home):
    save(home / ".codex/config.toml", 'base_url = "http://[::1]:4000/v1"')
    env = {
        "HOME": str(home),
        "OPENAI_BASE_URL": "https://a.test/v1",
        "MY_BASE_URL": "https://b.test",
    }
    assert set(hosts_of("codex", env)) - set(NEEDS["codex"].hosts) == {"a.test:443", "[::1]:4000"}
    assert hosts_of("command", env) == []
