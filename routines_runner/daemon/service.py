"""The daemon as a systemd user unit or a launchd agent."""

import os
import plistlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from platformdirs.unix import Unix

from routines_runner.errors import RoutinesError
from routines_runner.system import environment, paths
from routines_runner.system.processes import python_module, run_program
from routines_runner.system.text import one_line

_UNIT, _LABEL = "routines.service", "routines-runner.daemon"
_ON_MACOS = sys.platform == "darwin"
# No login variable: anyone who can list the user's units could read it.
_KEPT = (
    *("PATH", "LANG", "TZ", "ROUTINES_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"),
    *("CLAUDE_CONFIG_DIR", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS"),
)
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
    if _ON_MACOS:
        return Path.home() / f"Library/LaunchAgents/{_LABEL}.plist"
    return Unix().user_config_path / "systemd/user" / _UNIT


def is_installed() -> bool:
    return service_file().exists()


def definition() -> str:
    return launchd_agent() if _ON_MACOS else systemd_unit()


def systemd_unit() -> str:
    argv = (word.replace("$", "$$") for word in python_module("routines_runner.daemon"))
    return _TEMPLATE.format(
        command=" ".join(map(_quoted, argv)),
        variables="\n".join(f"Environment={_quoted(f'{n}={v}')}" for n, v in _variables().items()),
        log=str(paths.daemon_log()).replace("%", "%%"),
    )


def launchd_agent() -> str:
    agent = {
        "Label": _LABEL,
        "ProgramArguments": python_module("routines_runner.daemon"),
        "EnvironmentVariables": _variables(),
        "WorkingDirectory": "/",
        "StandardOutPath": str(paths.daemon_log()),
        "StandardErrorPath": str(paths.daemon_log()),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,
    }
    return plistlib.dumps(agent).decode()


def install() -> None:
    """Leaves no file behind if the service manager refuses."""
    file = service_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(definition(), encoding="utf-8")
    try:
        if _ON_MACOS:
            with suppress(RoutinesError):
                _manage("bootout", _launchd_target())
            _manage("bootstrap", f"gui/{os.getuid()}", str(file))
        else:
            _manage("daemon-reload")
            _manage("enable", "--now", _UNIT)
    except RoutinesError:
        file.unlink()
        raise


def uninstall() -> None:
    with suppress(RoutinesError):  # it may not be loaded
        _manage(*(("bootout", _launchd_target()) if _ON_MACOS else ("disable", "--now", _UNIT)))
    service_file().unlink(missing_ok=True)


def start() -> bool:
    try:
        _manage(*(("kickstart", _launchd_target()) if _ON_MACOS else ("start", _UNIT)))
    except RoutinesError:
        return False
    return True


def _launchd_target() -> str:
    return f"gui/{os.getuid()}/{_LABEL}"


def _variables() -> dict[str, str]:
    return {n: v for n, v in sorted(os.environ.items()) if environment.matches_any(n, _KEPT)}


def _quoted(word: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"})
    return f'"{word.translate(escapes)}"'


def _manage(*arguments: str) -> None:
    argv = ["launchctl", *arguments] if _ON_MACOS else ["systemctl", "--user", *arguments]
    instead = "have your own service manager run `routines daemon run`"
    try:
        done = run_program(argv, 60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RoutinesError(f"{argv[0]} cannot be used here; {instead}") from error
    if done.returncode != 0:
        raise RoutinesError(f"`{' '.join(argv)}` failed ({one_line(done.stderr)}); {instead}")
