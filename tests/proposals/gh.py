"""As much of `gh pr` as the runner uses, with its pull requests in ~/pulls.json."""

import argparse
import json
import sys
from pathlib import Path

FLAGS = {
    "list": ["--head", "--state", "--json"],
    "view": ["url", "--json"],
    "create": ["--head", "--base", "--title", "--body-file"],
    "edit": ["url", "--title", "--body-file"],
    "close": ["url"],
}


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("group", choices=["pr"])
    actions = parser.add_subparsers(dest="action")
    for action, flags in FLAGS.items():
        own = actions.add_parser(action, allow_abbrev=False)
        for flag in flags:
            own.add_argument(flag)
    file = Path.home() / "pulls.json"
    if not file.exists():
        sys.exit("error connecting to api.github.com")
    pulls = json.loads(file.read_text())
    act(parser.parse_args(), pulls)
    file.write_text(json.dumps(pulls))


def act(call, pulls):
    if call.action == "list":
        found = [p for p in pulls if (p["head"], p["state"]) == (call.head, call.state.upper())]
        print(json.dumps([chosen(pull, call.json) for pull in found]))
        return
    if call.action == "create":
        call.url = f"https://forge.invalid/pull/{len(pulls) + 1}"
        where = {"url": call.url, "head": call.head, "base": call.base}
        pulls.append(where | {"state": "OPEN", "isCrossRepository": False})
    pull = next(pull for pull in pulls if pull["url"] == call.url)
    if call.action == "view":
        print(json.dumps(chosen(pull, call.json)))
    elif call.action == "close":
        pull["state"] = "CLOSED"
    else:
        assert call.body_file == "-"
        pull.update(title=call.title, body=sys.stdin.read())
        print(call.url)


def chosen(pull, fields):
    return {field: pull[field] for field in fields.split(",")}


if __name__ == "__main__":
    main()
