"""The daemon as a systemd user unit or a launchd agent."""

import getpass
import os
import plistlib
import subprocess
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.system import environment, paths, platform
from routines_runner.system import service_file as files
from routines_runner.system.clock import wait_for
from routines_runner.system.platform import ServiceManager
from routines_runner.system.programs import python_module, run_program
from routines_runner.system.service_file import LABEL, UNIT
from routines_runner.system.text import one_line

# No login or proxy: anyone who can list the user's units could read it.
_KEPT = (
    *("PATH", "LANG", "TZ", "ROUTINES_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"),
    *("CLAUDE_CONFIG_DIR", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS", platform.PORTABLE_VARIABLE),
)
_BOOTOUT_SECONDS = 25  # launchd gives a job 20 to exit
_TEMPLATE = """\
[Unit]
Description=routines: scheduled agent work
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{variables}
WorkingDirectory=/
StandardOutput=append:{log}
StandardError=append:{log}
Restart=on-failure
RestartSec=10
# Running runs outlive a restart of the daemon.
KillMode=process

[Install]
WantedBy=default.target
"""


def service_file() -> Path:
    return files.path()


def is_installed() -> bool:
    return service_file().exists()


def lost_program() -> str | None:
    """Return the interpreter that the installed service names, if that has gone."""
    program = files.program(service_file())
    if program is None or program.exists():
        return None
    return str(program)


def variables() -> dict[str, str]:
    """Return the environment variables that the service's own file holds."""
    names = [name for name in os.environ if environment.matches_any(name, _KEPT)]
    kept = {name: os.environ[name] for name in sorted(names)}
    return kept | {"PATH": environment.lasting_path()}


def definition() -> str:
    return launchd_agent() if _uses_launchd() else systemd_unit()


def systemd_unit() -> str:
    argv = (word.replace("$", "$$") for word in python_module("routines_runner.daemon"))
    assignments = [f"{name}={value}" for name, value in variables().items()]
    return _TEMPLATE.format(
        command=" ".join(map(_quoted, argv)),
        variables="\n".join(f"Environment={_quoted(assignment)}" for assignment in assignments),
        log=str(paths.daemon_log()).replace("%", "%%"),
    )


def launchd_agent() -> str:
    agent = {
        "Label": LABEL,
        "ProgramArguments": python_module("routines_runner.daemon"),
        "EnvironmentVariables": variables() | {"USER": getpass.getuser()},  # for the keychain
        "WorkingDirectory": "/",
        "StandardOutPath": str(paths.daemon_log()),
        "StandardErrorPath": str(paths.daemon_log()),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,
        "ProcessType": "Interactive",  # launchd throttles any other, and the runs that it starts
    }
    return plistlib.dumps(agent).decode()


def install() -> None:
    """Write the service's file and start it. No file is left if the service manager refuses."""
    file = service_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(definition(), encoding="utf-8")
    try:
        if _uses_launchd():
            _bootstrap(file)
        else:
            _manage("daemon-reload")
            _manage("enable", "--now", UNIT)
    except RoutinesError:
        file.unlink()
        raise


def uninstall() -> None:
    # A failure only means that it was not loaded.
    if _uses_launchd():
        _succeeds("bootout", _launchd_target())
    else:
        _succeeds("disable", "--now", UNIT)
    service_file().unlink(missing_ok=True)


def start() -> bool:
    """Ask the service manager to start the daemon, and return whether it agreed."""
    if _uses_launchd():
        return _succeeds("kickstart", _launchd_target())
    return _succeeds("start", UNIT)


def hints() -> list[str]:
    """Say what else a person who has installed the service may want to do."""
    if _uses_launchd():
        return []
    return ["To keep it running while you are logged out, run `loginctl enable-linger`."]


def _uses_launchd() -> bool:
    return platform.current().service_manager is ServiceManager.LAUNCHD


def _bootstrap(file: Path) -> None:
    """Load the agent into launchd.

    launchd answers "5: Input/output error" to a label that is still loaded, or is disabled.
    """
    if not _succeeds("print", _launchd_domain()):
        raise RoutinesError(
            "launchd has no desktop session for you, as happens over SSH; log in on the Mac's own "
            "screen and run this again, or use `routines daemon start` until the next reboot"
        )
    if _succeeds("bootout", _launchd_target()):  # which returns before the job has gone
        wait_for(lambda: not _succeeds("print", _launchd_target()), _BOOTOUT_SECONDS)
    _succeeds("enable", _launchd_target())
    _manage("bootstrap", _launchd_domain(), str(file))


def _launchd_domain() -> str:
    return f"gui/{os.getuid()}"


def _launchd_target() -> str:
    return f"{_launchd_domain()}/{LABEL}"


def _succeeds(*arguments: str) -> bool:
    try:
        _manage(*arguments)
    except RoutinesError:
        return False
    return True


def _quoted(word: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"})
    return f'"{word.translate(escapes)}"'


def _manage(*arguments: str) -> None:
    manager = ["launchctl"] if _uses_launchd() else ["systemctl", "--user"]
    argv = [*manager, *arguments]
    instead = "have your own service manager run `routines daemon run`"
    try:
        done = run_program(argv, 60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RoutinesError(f"{argv[0]} cannot be used here; {instead}") from error
    if done.returncode != 0:
        raise RoutinesError(f"`{' '.join(argv)}` failed ({one_line(done.stderr)}); {instead}")
