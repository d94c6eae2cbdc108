"""A login whose refresh token works once, shared by its owner and by sandboxes."""

import json

import pytest

from routines_runner.engines import ENGINES
from routines_runner.sandbox import home as private
from routines_runner.sandbox.login_reach import obstacle
from tests.support.subscription import jwt

LOGIN = ".claude/.credentials.json"
IN_KEYRING = 'cli_auth_credentials_store = "keyring"'


def tokens(number):
    return {"accessToken": f"a{number}", "refreshToken": f"r{number}", "expiresAt": number}


def lasting(number):
    return tokens(number) | {"expiresAt": 10**14 + number}


EMPTIED = {"accessToken": "", "refreshToken": "", "expiresAt": 0}


def save(file, login):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(login))


class Home:
    def __init__(self, folder):
        self.file = folder / LOGIN

    def store(self, entry):
        save(self.file, {"claudeAiOauth": entry})

    @property
    def stored(self):
        return json.loads(self.file.read_text())["claudeAiOauth"]


@pytest.fixture
def owner(home):
    owner = Home(home)
    owner.store(tokens(1))
    return owner


@pytest.fixture
def lend(home, tmp_path):
    def lend(name="run", engine="claude"):
        folder = tmp_path / name / "home"
        lent = private.copy_engine_files(folder, engine, {"HOME": str(home)}, None)
        run = Home(folder)
        copy = private.login_in(folder, lent)
        run.share = copy.share
        run.allow_renewal = copy.allow_renewal
        run.finish_step = copy.finish_step
        run.is_lost = copy.is_lost
        return run

    return lend


def test_the_run_that_was_refused_its_renewal_gets_the_other_runs(owner, lend):
    winner, loser = lend("winner"), lend("loser")
    winner.store(tokens(2))
    loser.store(EMPTIED)
    for run in (loser, winner, loser):
        run.share()
    assert owner.stored == loser.stored == tokens(2)


def test_a_renewal_mends_a_login_that_the_owners_own_cli_has_emptied(owner, lend):
    run = lend()
    run.store(tokens(2))
    owner.store(EMPTIED)
    run.share()
    assert owner.stored == tokens(2)


def test_renewals_go_back_and_forth(owner, lend):
    run = lend()
    for number, side in enumerate((run, owner, run, run), 2):
        side.store(tokens(number))
        run.share()
        assert owner.stored == run.stored == tokens(number)


def test_older_tokens_never_come_back(owner, lend):
    run = lend()
    owner.store(tokens(2))
    run.share()
    run.store(tokens(1))
    run.share()
    assert owner.stored == run.stored == tokens(2)


def test_tokens_that_a_projects_tests_have_written_do_not_replace_the_owners(owner, lend):
    owner.store(lasting(1))
    run = lend()
    run.store(lasting(2))
    run.share()
    assert owner.stored == run.stored == lasting(1)


def test_leave_lets_early_renewals_out_until_its_step_ends(owner, lend):
    owner.store(lasting(1))
    run = lend()
    run.allow_renewal()
    for number, then in ((2, run.share), (3, run.finish_step), (4, run.share)):
        run.store(lasting(number))
        then()
    assert owner.stored == run.stored == lasting(3)


def test_a_copy_is_lost_once_it_is_removed_but_not_when_its_renewal_is_refused(owner, lend):
    run = lend()
    run.store(EMPTIED)
    assert not run.is_lost()
    run.file.unlink()
    assert run.is_lost()


def test_a_new_login_of_the_owners_wins_over_a_later_renewal(owner, lend):
    run = lend()
    owner.store(tokens(2))
    run.store(tokens(3))
    run.share()
    assert owner.stored == tokens(2)


def test_an_owner_who_has_logged_out_stays_so(owner, lend):
    run = lend()
    run.store(tokens(2))
    save(owner.file, {})
    run.share()
    assert owner.file.read_text() == "{}"


def test_a_servers_renewal_and_the_owners_are_both_kept(owner, lend):
    save(owner.file, {"claudeAiOauth": tokens(1), "mcpOAuth": {"server": tokens(1)}})
    run = lend()
    save(run.file, {"claudeAiOauth": tokens(1), "mcpOAuth": {"server": tokens(3)}})
    save(owner.file, {"claudeAiOauth": tokens(2), "mcpOAuth": {"server": tokens(1)}})
    run.share()
    both = {"claudeAiOauth": tokens(2), "mcpOAuth": {"server": tokens(3)}}
    assert json.loads(owner.file.read_text()) == json.loads(run.file.read_text()) == both


def test_nothing_is_written_through_a_link_in_the_sandbox(owner, lend, tmp_path):
    run = lend()
    elsewhere = run.file.parent.rename(tmp_path / "elsewhere")
    run.file.parent.symlink_to(elsewhere)
    owner.store(tokens(2))
    run.share()
    assert run.stored == tokens(1)


@pytest.mark.parametrize(
    ("engine", "name", "login"),
    [
        (
            "codex",
            ".codex/auth.json",
            lambda n: {"tokens": {"access_token": jwt(exp=n), "refresh_token": f"r{n}"}},
        ),
        (
            "gemini",
            ".gemini/oauth_creds.json",
            lambda n: {"access_token": f"a{n}", "refresh_token": "r", "expiry_date": n},
        ),
    ],
)
def test_other_engines_renewals_come_back_too(home, lend, tmp_path, engine, name, login):
    save(home / name, login(1))
    run = lend(engine=engine)
    save(tmp_path / "run/home" / name, login(2))
    run.share()
    assert json.loads((home / name).read_text()) == login(2)


@pytest.mark.parametrize(
    ("engine", "files", "given", "fix"),
    [
        ("claude", {}, {}, "claude setup-token"),
        ("claude", {LOGIN: "{}", ".claude/settings.json": "apiKeyHelper"}, {}, "sandbox.read"),
        ("claude", {LOGIN: "{}"}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "sandbox.read"),
        ("codex", {".codex/auth.json": "{}", ".codex/config.toml": IN_KEYRING}, {}, "codex login"),
        ("codex", {".codex/config.toml": 'env_key = "OWN_KEY"'}, {}, "OWN_KEY under `secrets`"),
    ],
)
def test_a_login_that_the_sandbox_withholds_has_a_fix(home, engine, files, given, fix):
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    inside = {"HOME": str(home), **given}
    assert fix in obstacle(engine, inside | {"OWN_KEY": "made-up"}, inside)


def test_a_login_in_a_file_reaches_the_sandbox(home, owner):
    assert obstacle("claude", {"HOME": str(home)}, {}) is None


def test_a_login_in_a_file_that_needs_the_keychain_to_be_renewed_has_a_fix(home, owner):
    error = "Failed to refresh OAuth token: can't save to the Keychain"
    assert "claude setup-token" in obstacle("claude", {"HOME": str(home)}, {}, error)


@pytest.mark.parametrize("folder", ["/Users/zo\u00eb/work", "/Users/zoe\u0308/work"])
def test_another_config_folder_has_its_own_entry_in_the_keychain(program, folder):
    program("security", """[ "$3" = 'Claude Code-credentials-9aff28c5' ] && echo svce=$3""")
    assert ENGINES["claude"].keeps_login_in_keychain({"CLAUDE_CONFIG_DIR": folder})


def test_a_key_in_a_variable_reaches_the_sandbox(home):
    key = {"ANTHROPIC_API_KEY": "made-up"}
    assert obstacle("claude", {"HOME": str(home), **key}, key) is None


def test_a_file_that_is_left_over_beside_the_keychains_login_is_not_lent(
    home, owner, lend, program
):
    program("security", """[ "$3" = 'Claude Code-credentials' ] && echo svce=$3""")
    assert not lend().file.exists()
    assert "claude setup-token" in obstacle("claude", {"HOME": str(home)}, {})
