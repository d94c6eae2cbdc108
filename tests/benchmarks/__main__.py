"""python -m tests.benchmarks [PART...] measures what docs/performance.md reports."""

import argparse
import sys
import tempfile
from pathlib import Path

try:
    import pytest

    from tests.benchmarks import (
        bench,
        fleet,
        git_calls,
        growth,
        inbox,
        large_repository,
        peers,
        sandbox,
        scale,
        schedulers,
        script,
        setup,
        team,
        web,
    )
except ModuleNotFoundError as error:
    sys.exit(f"{error.name} is missing, and `.ci/install` installs it in .venv")

PARTS = {
    "script": lambda: script.main(script.SMALL),
    "script-large": lambda: script.main(script.LARGE),
    "setup": setup.main,
    "growth": growth.main,
    "install": lambda: schedulers.install(tools),
    "scale": scale.main,
    "large": large_repository.main,
    "peers": lambda: peers.main(tools, options.rounds),
    "fleet": fleet.main,
    "team": team.main,
    "web": web.main,
    "sandbox": sandbox.main,
    "git": git_calls.main,
    "inbox": inbox.main,
}


def measure(part):
    """Run one part. Return whether it had all that it needs, or else say what to install."""
    try:
        bench.need_from_debian("git")
        PARTS[part]()
    except pytest.skip.Exception as missing:
        print(f"{part}: {missing}", file=sys.stderr)
        return False
    return True


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help="all by default; `install` only installs the peers")
parser.add_argument("--rounds", type=int, default=3, help="due times for each row of `peers`")
parser.add_argument("--tools", type=Path, help="a folder in which the peers stay installed")
options = parser.parse_args()
if unknown := set(options.parts) - PARTS.keys():
    parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
with tempfile.TemporaryDirectory() as name:
    tools = (options.tools or Path(name)).absolute()
    measured = [measure(part) for part in options.parts or PARTS]
sys.exit(0 if all(measured) else 1)
