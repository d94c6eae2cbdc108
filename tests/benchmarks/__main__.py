"""python -m tests.benchmarks [PART...] measures what docs/performance.md reports."""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks import (
    fleet,
    git_calls,
    inbox,
    large_repository,
    peers,
    sandbox,
    scale,
    schedulers,
    team,
    web,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help="all by default; `install` only installs the peers")
parser.add_argument("--rounds", type=int, default=3, help="due times for each timed row")
parser.add_argument("--tools", type=Path, help="a folder in which the peers stay installed")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as name:
    tools = (options.tools or Path(name)).absolute()
    parts = {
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
    for part in options.parts or parts:
        parts[part]()
