"""The `sandbox` commands, which install it and check what it promises."""

from routines_runner.cli.common import AsJson
from routines_runner.cli.help import Command, group
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.output import fail_if, print_json, say
from routines_runner.views.doctor import Health

app = group("Set up the sandbox, and try it on this machine.")


@app.command(cls=Command)
def install() -> None:
    """Fetch sandbox-runtime with npm, and say what else is missing. It needs no root."""
    from routines_runner.operations import sandbox  # which is too slow to load for `--help`

    say(sandbox.install())
    sandbox.require_working()
    say("The sandbox starts. `routines sandbox check` tries what it promises.")


@app.command(cls=Command)
def check(as_json: AsJson = False) -> None:
    """Try each of the sandbox's promises, on files and servers made for it. Exits 1 on a breach."""
    from routines_runner.operations import sandbox

    findings = sandbox.check()
    if as_json:
        print_json(findings)
    else:
        print_table(("", "", ""), ((Coloured(f.level), f.subject, f.message) for f in findings))
    fail_if(any(finding.level is Health.PROBLEM for finding in findings))
