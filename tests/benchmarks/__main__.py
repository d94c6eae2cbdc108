"""python -m tests.benchmarks [peers] [scale] [fleet] [web] [sandbox]. It needs Linux."""

import argparse

from tests.benchmarks import fleet, peers, sandbox, scale, web

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=["peers", "scale", "fleet", "web", "sandbox"])
parser.add_argument("--rounds", type=int, default=3, help="due times for each timed row of `peers`")
options = parser.parse_args()
parts = {
    "peers": lambda: peers.main(options.rounds),
    "scale": scale.main,
    "fleet": fleet.main,
    "web": web.main,
    "sandbox": sandbox.main,
}
for part in options.parts:
    parts[part]()
