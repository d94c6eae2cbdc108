"""The person's package managers, mirrors and version managers, inside the sandbox."""

import os

import pytest

from routines_runner.daemon.environment import for_background
from routines_runner.sandbox import tool_home, tool_settings, withheld_logins, wrappers
from tests.engines.helpers import shown
from tests.support.listener import Listener
from tests.support.repo import warnings_of


def save(file, text="", mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (
            "@auth0:registry=https://me:SECRET@a.test/\n//a.test/:_authToken=SECRET\n"
            "; _auth=SECRET\nhttps-proxy=http://p.test\nstore-dir=/mnt\nignore-scripts=true",
            "@auth0:registry=https://a.test/\nignore-scripts=true\n",
        ),
        (
            'registry "https://a.test"\n"//a.test/:_authToken" "SECRET"\ncache-folder "/mnt"',
            'registry "https://a.test"\n',
        ),
        (
            "npmScopes:\n  my:\n    npmAuthToken: >\n      SECRET\n    npmRegistryServer: x\n"
            "enableGlobalCache: false\nglobalFolder: /mnt",
            "npmScopes:\n  my:\n    npmRegistryServer: x\nenableGlobalCache: false\n",
        ),
        (
            '[env]\nANY = "SECRET"\n[registry]\nglobal-credential-providers = [\n "SECRET",\n]\n'
            'token = "SECRET"\n[registries.my]\nindex = "sparse+https://a.test/"',
            '[registry]\n[registries.my]\nindex = "sparse+https://a.test/"\n',
        ),
        (
            "[global]\nextra-index-url =\n    https://SECRET@a.test\n    https://b.test",
            "[global]\nextra-index-url =\n    https://a.test\n    https://b.test\n",
        ),
        ("GOPROXY=https://a.test,direct\nGOPATH=/mnt\n", "GOPROXY=https://a.test,direct\n"),
        (
            '[pypi-token]\nmy = "SECRET"\n[solver]\nlazy-wheel = false',
            "[solver]\nlazy-wheel = false\n",
        ),
    ],
    ids=["npm", "yarn-1", "yarn", "cargo", "pip", "go", "poetry"],
)
def test_settings_go_in_without_logins_proxies_or_folders(given, kept):
    assert tool_settings.for_inside(given) == kept


@pytest.mark.parametrize(("named", "has_login"), [("~/.npmrc", True), ("~", False)])
def test_a_settings_file_keeps_its_login_only_if_it_is_named(home, tmp_path, named, has_login):
    save(home / ".npmrc", "//a.test/:_authToken=SECRET")
    tool_home.furnish(tmp_path / "inside", tmp_path / "cache", os.environ, [named])
    assert ("SECRET" in (tmp_path / "inside/.npmrc").read_text()) is has_login


def test_a_mirror_is_allowed_only_with_the_registry_that_it_stands_for(home):
    save(home / ".npmrc", "registry=https://npm.test/\nproxy=http://proxy.test")
    save(home / ".yarnrc", 'init-author-url "https://github.com/me"')
    env = {"HOME": str(home), "GOPROXY": "https://me:pw@go.test:8443,direct"}
    assert tool_settings.mirrors([], env) == []
    assert tool_settings.mirrors(["*.npmjs.org"], env) == ["npm.test:443"]
    assert tool_settings.mirrors(["proxy.golang.org"], env) == ["go.test:8443"]


def test_the_daemon_gets_the_shells_mirrors():
    os.environ.update(UV_DEFAULT_INDEX="https://a.test", UV_PROJECT_ENVIRONMENT="/one/project")
    assert [name for name in for_background() if name.startswith("UV_")] == ["UV_DEFAULT_INDEX"]


def test_a_version_can_be_added_beside_the_persons_own_but_not_to_them(sandbox, home):
    versions = ".local/share/mise/installs/node"
    save(home / versions / "20/bin/node", "theirs\n")
    run = sandbox(f"cd ~/{versions}; mkdir 22; echo mine > 20/bin/node; cat 20/bin/node; ls")
    assert shown(run, "out") == ["theirs", "20", "22"]
    assert not (home / versions / "22").exists()


def test_uv_can_install_a_python_that_the_person_has_already(home, tmp_path):
    library = ".local/share/uv/python/cpython-3.12/lib/python3.12"
    theirs = save(home / library / "EXTERNALLY-MANAGED", "theirs")
    save(home / library / "os.py", "import sys")
    tool_home.furnish(tmp_path / "inside", tmp_path / "cache", os.environ, [])
    (tmp_path / "inside" / library / "EXTERNALLY-MANAGED").write_text("as uv does each time")
    assert theirs.read_text() == "theirs"
    assert (tmp_path / "inside" / library / "os.py").read_text() == "import sys"


def test_tools_that_ignore_the_usual_proxy_variables_are_told_of_the_proxy(sandbox):
    command = '[ "$YARN_HTTPS_PROXY" = "$HTTPS_PROXY" ] && echo $NODE_USE_ENV_PROXY $MY_PROXY'
    assert sandbox(command, env={"MY_PROXY": "own", "HTTPS_PROXY": "x"})["summary"] == "1 own"


@pytest.mark.parametrize(
    "target", ["{home}/opt/tool", '"$HOME"/opt/tool', "~/opt/tool", '"$(dirname "$0")/../opt/tool"']
)
def test_a_wrapper_leads_to_its_program_but_not_to_other_files(home, target):
    save(home / "opt/tool", mode=0o755)
    save(home / "tokens.sh")
    script = f'#!/bin/sh\n. ~/tokens.sh\nexec {target.format(home=home)} "$@"'
    assert wrappers.targets(save(home / "bin/tool", script, 0o755), home) == [home / "opt/tool"]


def test_an_engine_behind_a_wrapper_starts(repo, sandbox, home):
    answer = '{"type": "result", "is_error": false, "num_turns": 1, "result": "Found."}'
    save(home / "opt/node_modules/cli/answer", answer)
    save(home / "opt/node_modules/cli/run", '#!/bin/sh\ncat "${0%/*}/answer"', 0o755)
    save(home / "bin/claude", f"#!/bin/sh\nexec {home}/opt/node_modules/cli/run", 0o755)
    os.environ["PATH"] += f":{home}/bin"
    repo.routine("job", "Work.", sandbox=True, worktree=True)
    assert repo.trigger("job")["summary"].startswith("Found.")


@pytest.mark.exhaustive
def test_opencodes_own_look_up_of_a_registry_is_no_warning(repo, sandbox, opencode, home):
    (home / ".npmrc").unlink()  # which keeps it offline
    keys = {"engine": "opencode", "model": "anthropic/priced", "permissions": "full"}
    repo.routine("job", "@stub bash sleep 5", sandbox=True, worktree=True, **keys)
    with Listener() as proxy:  # so that nothing could leave this machine
        os.environ["HTTPS_PROXY"] = f"http://{proxy.address}"
        run = repo.trigger("job")
    assert run["status"] == "succeeded"
    assert "registry.npmjs.org" not in warnings_of(run)


@pytest.mark.slow
def test_a_failed_setup_says_how_to_give_it_the_mirrors_login(sandbox, home):
    save(home / ".npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=SECRET")
    keys = {"setup": "grep -q SECRET ~/.npmrc", "network": ["registry.npmjs.org"]}
    assert "add ~/.npmrc to `sandbox.read`" in warnings_of(sandbox("true", **keys))
    run = sandbox("true", **keys, sandbox={"read": ["~/.npmrc"]})
    assert (run["status"], run["warnings"]) == ("succeeded", [])


def test_a_login_in_a_variable_is_named_without_its_value(folder):
    routine = folder.routine("sandbox: true\nnetwork: pypi.org")
    env = {"PIP_INDEX_URL": "https://me:SECRET@a.test", "GOPROXY": "https://me:SECRET@b.test"}
    assert withheld_logins.advice(routine, env).endswith("one, list PIP_INDEX_URL under `secrets`")
