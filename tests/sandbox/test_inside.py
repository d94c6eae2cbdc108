"""What a step finds inside the sandbox."""

import os
import socket
import sys
import tempfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.engines.helpers import shown
from tests.support.listener import Listener
from tests.support.processes import processes_of
from tests.support.repo import log_of
from tests.support.waiting import eventually
from tests.support.world import configure

SOCKET = "node -e 'net.createServer().listen(process.env.TMPDIR + `/s`, process.exit)'"


def save(file, text="", mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)


def test_the_environment_has_only_what_was_given_and_gates_stay_outside(sandbox, home, tmp_path):
    os.environ.update(GH_TOKEN="made-up", SSH_AUTH_SOCK="/made-up", ANTHROPIC_API_KEY="made-up")
    configure('[env]\nFOR_ALL = "made-up"')
    set_secret("NAMED", "a secret's value"), set_secret("OTHER", "made-up")
    save(tmp_path / "preload.js", f"fs.writeFileSync('{home}/preloaded', '')")
    env = {"OWN": "a 'b'\n$c", "NODE_OPTIONS": f"--require {tmp_path}/preload.js"}
    command = 'echo "$OWN" ${#NAMED} $(cat); env | grep -ce made-"up" -e ^INSIDE; true'
    run = sandbox(command, env=env, secrets=["NAMED"], gate="echo $GH_TOKEN > ~/gate")
    assert shown(run, "out") == ["a 'b'", "$c 16", "0"]
    assert (home / "gate").read_text() == "made-up\n" and not (home / "preloaded").exists()


def test_toolchains_in_the_home_work_and_the_cache_alone_is_kept(repo, sandbox, home):
    save(home / ".pyenv/versions/9/tool", "#!/bin/sh\necho from pyenv", 0o755)
    save(home / ".pyenv/shims/tool", '#!/bin/sh\nexec "$HOME/.pyenv/versions/9/tool"', 0o755)
    save(home / ".local/bin/mine", f"#!/bin/sh\ncat {home}/.local/lib/mine", 0o755)
    save(home / ".local/lib/mine", "from local\n"), save(home / ".local/share/private", "private\n")
    os.environ["PATH"] += f":{home}/.pyenv/shims:{home}/.local/bin:{home}"
    places = "~/a $TMPDIR/a /tmp/a $XDG_CACHE_HOME/a"
    command = f"tool; mine; cat {home}/.local/share/private; ls {places} | wc -l; touch {places}"
    assert shown(sandbox(command), "out") == ["from pyenv", "from local", "0"]
    assert shown(repo.trigger("job"), "out")[-1] == "1"
    repo.routines("forget", repo.root)
    assert list(paths.state_folder("sandbox-caches").iterdir()) == []


def test_a_linked_program_and_pips_user_packages_work(sandbox, home):
    save(home / "opt/tool-1/bin/tool", "#!/bin/sh\ncat ~/.local/lib/module", 0o755)
    save(home / ".local/lib/module", "found"), (home / ".local/bin").mkdir()
    (home / ".local/bin/tool").symlink_to(home / "opt/tool-1/bin/tool")
    os.environ["PATH"] += f":{home}/.local/bin"
    assert sandbox("tool")["summary"] == "found"


def test_a_link_in_any_folder_of_the_path_is_followed_through_other_links(sandbox, home):
    save(home / "opt/1.0/tool", "#!/bin/sh\necho found", 0o755)
    (home / "opt/current").symlink_to("1.0")
    (home / "alias").symlink_to("opt/current/tool")
    (home / "tools").mkdir()
    (home / "tools/tool").symlink_to("../alias")
    os.environ["PATH"] += f":{home}/tools"
    assert sandbox("tool")["summary"] == "found"


def test_a_program_that_npm_has_linked_finds_its_package(sandbox, home):
    package = home / "global/node_modules/tool"
    save(package / "cli", f"#!/bin/sh\ncat {package}/data", 0o755)
    save(package / "data", "found")
    (home / "tools").mkdir()
    (home / "tools/tool").symlink_to(package / "cli")
    os.environ["PATH"] += f":{home}/tools"
    assert sandbox("tool")["summary"] == "found"


def test_a_link_on_the_path_opens_no_file_but_a_program(sandbox, home):
    save(home / "diary", "private")
    (home / "bin").mkdir()
    (home / "bin/diary").symlink_to(home / "diary")
    os.environ["PATH"] += f":{home}/bin"
    assert sandbox(f"cat {home}/bin/diary || echo hidden")["summary"] == "hidden"


def test_a_connection_that_a_host_keeps_open_does_not_keep_the_step(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        run = sandbox(f"curl -sm1 http://{address}/; echo Over", network=[address], timeout="1m")
    assert run["summary"] == "Over"


def test_a_bare_tilde_is_named_as_the_mistake_that_it_is(repo):
    repo.write(".claude/routines/job.md", "---\ncommand: ls\nsandbox: {read: [~]}\n---\n")
    assert 'write "~"' in repo.routines("check", code=1).out


def test_read_and_write_add_paths_but_never_credentials_or_the_runners_own(sandbox, home):
    save(home / "data/in", "given\n"), save(home / ".ssh/key", "key\n"), (home / "out").mkdir()
    save(home / ".codex/auth.json", "login\n"), set_secret("KEY", "made-up")
    reads = f"~/data/in ~/.ssh/key {home}/.codex/auth.json {paths.secrets_file()}"
    command = f"cat {reads} > ~/out/copy; touch ~/data/new; touch made"
    run = sandbox(command, sandbox={"read": ["~"], "write": ["~/out"]})
    assert (home / "out/copy").read_text() == "given\n" and run["commit"]
    assert not (home / "data/new").exists()


def test_the_folders_that_the_runtime_would_open_for_logs_stay_read_only(sandbox, home):
    save(home / ".npm/_logs/old", "given\n")
    run = sandbox("cd ~/.npm/_logs && cat old && touch new", sandbox={"read": ["~/.npm/_logs"]})
    assert shown(run, "out") == ["given"]
    assert not (home / ".npm/_logs/new").exists()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"write": ["~"]}, "holds your home folder"),
        ({"read": ["~/routines/streams"]}, "which is the runner's"),
        ({"write": ["~/missing"]}, "create it, or correct `sandbox`"),
    ],
)
def test_a_path_that_cannot_be_opened_fails_the_run(sandbox, options, complaint):
    run = sandbox("touch ran", sandbox=options)
    assert (run["reason"], run["commit"]) == ("setup", None) and complaint in run["summary"]


def test_unix_sockets_need_the_opt_out_and_then_hidden_ones_stay_closed(sandbox, tmp_path):
    assert "EPERM" in log_of(sandbox(SOCKET))
    with socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryDirectory(dir="/tmp") as tmp:
        listener.bind(f"{tmp}/s"), listener.listen()
        outside = f"node -e 'net.connect(`{tmp}/s`, process.exit)'"
        run = sandbox(f"{SOCKET} && ! {outside}", sandbox={"unix_sockets": True})
    assert run["status"] == "succeeded" and "ENOENT" in log_of(run)


def test_patterns_allow_hosts_behind_the_persons_proxy_and_refusals_are_told(sandbox):
    with Listener() as proxy:
        os.environ["HTTP_PROXY"] = f"http://{proxy.address}"
        hosts = "api.made-up.test made-up.test other.test:8080"
        command = f"for h in {hosts}; do curl -s http://$h/; done; env | grep -c :$PORT$; exit 3"
        run = sandbox(command, network=["*.made-up.test"], env={"PORT": proxy.server_port})
    assert [path for path, _ in proxy.received] == ["http://api.made-up.test/"]
    assert "The sandbox refused a connection to made-up.test:80." in shown(run, "note")
    assert run["exit_code"] == 3
    assert run["warnings"][0].endswith(
        '`network: ["*.made-up.test", made-up.test, other.test:8080]`.'
    )


def test_output_is_live_and_a_cancel_reaches_the_whole_command(repo, sandbox):
    command = "trap 'echo tidied; exit 7' INT; echo waiting; sleep 600"
    repo.routine("job", command=command, sandbox=True)
    run = repo.json("trigger", "job", "--detach")
    eventually(lambda: Path(run["log"]).exists() and shown(run, "out") == ["waiting"])
    eventually(lambda: any(p.name() == "sleep" for p in processes_of(run["id"])))
    repo.routines("cancel", "job")
    [run] = repo.ended("job")
    assert (run["status"], run["exit_code"]) == ("cancelled", 7)
    assert (shown(run, "out"), shown(run, "stderr")) == (["waiting", "tidied"], [])
    eventually(lambda: not processes_of(run["id"]))


@pytest.mark.slow
def test_a_real_job_makes_a_venv_runs_pytest_and_proposes_a_commit(repo, sandbox, home):
    for name in ("pytest", "iniconfig", "packaging", "pluggy", "pygments"):
        installed = distribution(name)
        save(wheel := home / f"wheels/{name}-{installed.version}-py3-none-any.whl")
        with zipfile.ZipFile(wheel, "w") as archive:
            for file in installed.files:
                if file.parts[0] != ".." and file.suffix != ".pyc":
                    archive.write(file.locate(), file)
    python = Path(sys.executable).resolve()
    os.environ["PATH"] = f"{python.parent}:{os.environ['PATH']}"
    test = (
        "import socket\nfrom sums import add\n\ndef test_add():\n    assert add(2, 2) == 4\n"
        "    server = socket.create_server(('127.0.0.1', 0))\n"
        "    socket.create_connection(server.getsockname())\n"
    )
    ignored = ".venv\n__pycache__\n"
    repo.commit({"sums.py": "add = int.__sub__\n", "test_sums.py": test, ".gitignore": ignored})
    install = (
        "pip install -q --no-index --no-compile --disable-pip-version-check -f ~/wheels pytest"
    )
    run = sandbox(
        "! .venv/bin/pytest -q && sed -i s/sub/add/ sums.py && git commit -qam 'Mend add'",
        setup=f"{python.name} -m venv .venv && .venv/bin/{install}",
        verify="rm -rf __pycache__; .venv/bin/pytest -q",
        sandbox={"read": ["~/wheels"]},
    )
    assert run["status"] == "succeeded", log_of(run)
    assert (
        repo.git("log", "--format=%s", "--name-only", "main..routines/job") == "Mend add\n\nsums.py"
    )
    repo.routines("accept", "job")
    assert (repo.root / "sums.py").read_text() == "add = int.__add__\n"
