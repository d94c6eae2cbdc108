"""python -m tests.benchmarks [peers] [scale] [fleet] [web] [sandbox] [team]. It needs Linux."""

import argparse

from tests.benchmarks import fleet, peers, sandbox, scale, team, web

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help="all of them, if none is given")
parser.add_argument("--rounds", type=int, default=3, help="due times for each timed row of `peers`")
options = parser.parse_args()
parts = {
    "peers": lambda: peers.main(options.rounds),
    "scale": scale.main,
    "fleet": fleet.main,
    "web": web.main,
    "sandbox": sandbox.main,
    "team": team.main,
}
for part in options.parts or parts:
    parts[part]()
