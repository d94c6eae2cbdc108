"""python -m tests.benchmarks [speed] [peers] [scale] [fleet] [team] [web] [sandbox] [git]."""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks import fleet, git_calls, peers, sandbox, scale, schedulers, speed, team, web

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help="all by default; `install` only installs the peers")
parser.add_argument("--rounds", type=int, default=3, help="due times for each timed row")
parser.add_argument("--tools", type=Path, help="a folder in which the peers stay installed")
parser.add_argument("--shrink", type=int, default=1, help="divides the sizes in `speed`")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as name:
    tools = (options.tools or Path(name)).absolute()
    parts = {
        "install": lambda: schedulers.install(tools),
        "speed": lambda: speed.main(tools, options.rounds, options.shrink),
        "peers": lambda: peers.main(tools, options.rounds),
        "scale": scale.main,
        "fleet": fleet.main,
        "team": team.main,
        "web": web.main,
        "sandbox": sandbox.main,
        "git": git_calls.main,
    }
    for part in options.parts or parts:
        parts[part]()
