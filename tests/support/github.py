"""As much of GitHub's REST and GraphQL APIs as the runner uses, on loopback, for the real `gh`.

`gh` speaks plain HTTP to the host `github.localhost`, and has this server as its proxy for
everything, so it can reach nothing else.
"""

import hashlib
import itertools
import json
import re
import shlex
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import pytest

from tests.support.loopback import LoopbackServer
from tests.support.missing import skip_without

HOST = "github.localhost"
REPOSITORY = "acme/widgets"
OWNER = "owner"  # whose token `gh` has
BUILDS = {
    "debian": Path("/usr/bin/gh"),
    "conda-forge": Path(__file__).parents[2] / ".tools/gh/bin/gh",
}
_ONE_IN_CI = ["debian", pytest.param("conda-forge", marks=pytest.mark.exhaustive)]
each_gh = pytest.mark.parametrize("forge", _ONE_IN_CI, indirect=True)
_NO_CLASSIC_PROJECTS = (
    "Projects (classic) is being deprecated in favor of the new Projects experience, see: "
    "https://github.blog/changelog/2024-05-23-sunset-notice-projects-classic/."
)
_NOT_FOR_THIS_TOKEN = "Resource not accessible by personal access token"
_MERGE_METHODS = {"MERGE": "merge_commit", "SQUASH": "squash_merge", "REBASE": "rebase_merge"}
_LISTED_AS = {
    "check-runs": "check_runs",
    "status": "statuses",
    "runs": "workflow_runs",
    "jobs": "jobs",
}
_NO_MORE = {"hasNextPage": False, "endCursor": None}


class ApiError(Exception):
    """A status and a message. In GraphQL the status is always 200."""


def gh_script(build, github, remote):
    """A shell script that starts that build of `gh`, to which `remote` looks like GitHub's."""
    program = BUILDS[build]
    if not program.exists():
        skip_without(f"{build}'s gh")
    proxy = f"http://127.0.0.1:{github.server_port}"
    env = {
        "HTTP_PROXY": proxy,
        "HTTPS_PROXY": proxy,
        "NO_PROXY": "",
        "no_proxy": "",
        "GH_HOST": HOST,
        "GH_TOKEN": "made-up",
        "GH_TELEMETRY": "0",
        "DO_NOT_TRACK": "1",
        "GIT_CONFIG_COUNT": 1,
        "GIT_CONFIG_KEY_0": f"url.http://{HOST}/{REPOSITORY}.git.insteadOf",
        "GIT_CONFIG_VALUE_0": remote,
    }
    return f'exec env {shlex.join(f"{k}={v}" for k, v in env.items())} {program} "$@"'


class GitHub(LoopbackServer):
    def __init__(self, remote):
        super().__init__(_Handler)
        self.remote, self._ids = remote, itertools.count(1000)
        self.pulls, self.requests = [], []
        self.issues = []
        self.labels = {}  # those that were added, by the issue's number
        self.lists = {}  # by their paths, such as `pulls/1/comments`
        self.logs = {}
        self.answers = {}  # by their paths: each takes the query, and gives the whole body
        self.permissions = {OWNER: "admin", "ann": "write", "bob": "write", "reader": "read"}
        self.is_down, self.requires_checks = False, True
        self.limited_until = None
        self.token = "made-up"  # the one that is valid
        self.forbidden = ()  # parts of the paths that the token may not use
        self.settings = {"allow_merge_commit": False, "allow_squash_merge": True}
        self.rules, self.is_protected_as_linear = [], False  # of `main`
        self.counted = 0  # the requests that count against the rate limit
        self.loses_answers = False  # it does what is posted, and then a gateway times out

    # What people and other services do.

    def open_pull(self, head, base="main", **fields):
        number = len(self.pulls) + 1
        pull = {
            "id": f"PR_{number}",
            "number": number,
            "state": "OPEN",
            "draft": False,
            "url": f"http://{HOST}/{REPOSITORY}/pull/{number}",
            "isCrossRepository": False,
            "head": head,
            "base": base,
            "title": "",
            "body": "",
            "auto_merge": None,
            "labels": [],
            "reviewers": [],
            "team_reviewers": [],
            **fields,
        }
        self.pulls.append(pull)
        return pull

    def description(self):
        """The last pull request's, as it is shown, without the facts above and the signature."""
        above = self.pulls[-1]["body"].rpartition("\n\n<!-- routines:")[0]
        return re.sub(r"(?m)^\*\*[\w ]+:\*\* .*\n\n", "", above)

    def set_state(self, state):
        self.pulls[-1]["state"] = state

    def comment(self, login, body, **fields):
        """On the last pull request: on a line with `path`, and a review with `state`."""
        where = "pulls/{}/comments" if "path" in fields else "issues/{}/comments"
        where, time = (
            ("pulls/{}/reviews", "submitted_at") if "state" in fields else (where, "created_at")
        )
        number, kind = next(self._ids), "Bot" if login.endswith("[bot]") else "User"
        comment = {
            "id": number,
            "node_id": f"C_{number}",
            "user": {"login": login, "type": kind},
            "body": body,
            time: datetime.now(UTC).isoformat(),
            **fields,
        }
        self.lists.setdefault(where.format(len(self.pulls)), []).append(comment)
        return comment

    def answer(self, first, login, body):
        """In the thread of a comment on a line. It has that comment's place, and its own review."""
        review = self.comment(login, "", state="COMMENTED")
        own = ("id", "node_id", "user", "body", "created_at", "updated_at")
        place = {name: value for name, value in first.items() if name not in own}
        place |= {"in_reply_to_id": first["id"], "pull_request_review_id": review["id"]}
        return self.comment(login, body, **place)

    def check(self, name, conclusion, log="", note=None):
        """A job of GitHub Actions on the last pull request's head. None is one that still runs."""
        ended = conclusion and datetime.now(UTC).isoformat()
        run = {"id": next(self._ids), "name": name, "conclusion": conclusion, "completed_at": ended}
        run |= {"app": {"slug": "github-actions"}, "output": {"summary": None, "text": None}}
        self.logs[run["id"]] = log
        self.lists[f"check-runs/{run['id']}/annotations"] = [{"message": note}] if note else []
        self.lists.setdefault(f"commits/{self.head()}/check-runs", []).append(run)
        return run

    def status(self, context, state, description):
        status = {"context": context, "state": state, "description": description}
        status["updated_at"] = datetime.now(UTC).isoformat()
        self.lists.setdefault(f"commits/{self.head()}/status", []).append(status)

    def head(self, pull=None):
        branch = (pull or self.pulls[-1])["head"]
        return self.remote.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def posted(self, thread=None):
        """What the owner's token has said on the last pull request: at its foot, or in a thread."""
        where = "pulls/{}/comments" if thread else "issues/{}/comments"
        comments = self.lists.get(where.format(len(self.pulls)), [])
        there = [c for c in comments if c.get("in_reply_to_id") == (thread and thread["id"])]
        return [comment["body"] for comment in there if comment["user"]["login"] == OWNER]

    # The API.

    def admit(self, path, authorization):
        if self.is_down:
            raise ApiError(503, "Service Unavailable")
        if authorization != f"token {self.token}":
            raise ApiError(401, "Bad credentials")
        if self.limited_until and path != "rate_limit":
            raise ApiError(403, "API rate limit exceeded for user ID 1.")
        if any(part in path for part in self.forbidden):
            raise ApiError(403, _NOT_FOR_THIS_TOKEN)

    def graphql(self, query, variables):
        given = variables.get("input", {})
        if "projectCards" in query:
            raise ApiError(200, _NO_CLASSIC_PROJECTS)
        if "createPullRequest" in query:
            if not self.head({"head": given["headRefName"]}):
                raise ApiError(200, "Head ref must be a branch")
            fields = {name: given[name] for name in ("title", "body", "draft")}
            pull = self.open_pull(given["headRefName"], given["baseRefName"], **fields)
            return {"createPullRequest": {"pullRequest": {"id": pull["id"], "url": pull["url"]}}}
        if "refUpdateRule" in query:
            rule = {"requiresLinearHistory": True} if self.is_protected_as_linear else None
            return {"node": {"baseRef": {"refUpdateRule": rule}}}
        if query.startswith("mutation"):
            return self._mutation(query, variables, given)
        return {"repository": self._repository(query, variables)}

    def _mutation(self, query, variables, given):
        pull = next(
            p for p in self.pulls if p["id"] in (given.get("pullRequestId"), variables.get("id"))
        )
        [name] = re.findall(r"(\w+)\(input:", query)
        match name:
            case "closePullRequest":
                pull["state"] = "CLOSED"
            case "updatePullRequest":
                pull.update({field: given[field] for field in given.keys() & {"title", "body"}})
            case "enablePullRequestAutoMerge" if pull["draft"]:
                raise ApiError(200, "Pull request Pull request is in draft")
            case "enablePullRequestAutoMerge" if not self.requires_checks:
                raise ApiError(200, "Pull request Pull request is in clean status")
            case "enablePullRequestAutoMerge":
                if not self.settings.get(f"allow_{_MERGE_METHODS[variables['method']]}"):
                    raise ApiError(200, "Merge method is not allowed on this repository")
                pull["auto_merge"] = variables["method"]
            case "disablePullRequestAutoMerge":
                pull["auto_merge"] = None
            case _:
                raise ApiError(200, f"{name} is not served here")
        return {name: {}}

    def _repository(self, query, variables):
        if "projectItems" in query:
            return {"pullRequest": {"projectItems": {"nodes": [], "pageInfo": _NO_MORE}}}
        if "pullRequest(" in query:
            return {"pullRequest": _node(self.pulls[variables["pr_number"] - 1])}
        if "pullRequests(" in query:
            head = variables.get("headBranch") or variables["headRefName"]
            states = variables.get("state") or variables["states"]
            nodes = [_node(p) for p in self.pulls if p["head"] == head and p["state"] in states]
            return {
                "pullRequests": {"totalCount": len(nodes), "nodes": nodes, "pageInfo": _NO_MORE}
            }
        owner, name = REPOSITORY.split("/")
        about = {"id": "R_1", "name": name, "owner": {"login": owner}, "viewerPermission": "ADMIN"}
        if re.search(r"\{\s*url\s*\}", query):
            return {"url": f"http://{HOST}/{REPOSITORY}"}
        return about | {"defaultBranchRef": {"name": "main"}}

    def read(self, path, query):
        match path.split("/"):
            case [""]:
                return self.settings
            case ["rules", "branches", branch]:
                return self.rules if unquote(branch) == "main" else []
            case ["actions", "runs"]:  # one workflow, whose run has the id of its first job
                jobs = self.lists.get(f"commits/{query.get('head_sha')}/check-runs", [])
                return [{"id": job["id"], "workflow_id": 7} for job in jobs[:1]]
            case ["actions", "runs", run, "jobs"]:
                of_commits = (v for k, v in self.lists.items() if k.endswith("/check-runs"))
                [jobs] = [jobs for jobs in of_commits if jobs[0]["id"] == int(run)]
                shown = ("id", "name", "conclusion", "completed_at")
                return [{name: job[name] for name in shown} for job in jobs]
            case ["issues"]:
                return self.issues
            case ["pulls", number]:
                pull = self.pulls[int(number) - 1]
                return {
                    "node_id": pull["id"],
                    "draft": pull["draft"],
                    "auto_merge": pull["auto_merge"] and {"merge_method": pull["auto_merge"]},
                    "head": {"ref": pull["head"], "sha": self.head(pull)},
                    "base": {"ref": pull["base"], "sha": self.head({"head": pull["base"]})},
                    "state": "open" if pull["state"] == "OPEN" else "closed",
                    "user": {"login": OWNER, "type": "User"},
                }
            case ["collaborators", login, "permission"] if login in self.permissions:
                return {"permission": self.permissions[login]}
            case ["pulls" | "issues" | "commits" | "check-runs", _, _]:
                return self.lists.get(path, [])
        raise ApiError(404, "Not Found")

    def write(self, method, path, body):
        match method, path.split("/"):
            case "PATCH", ["pulls", number]:
                self.pulls[int(number) - 1].update(body)
            case "POST", ["issues"]:
                url = f"http://{HOST}/{REPOSITORY}/issues/{len(self.issues) + 1}"
                self.issues.append(body | {"html_url": url})
                return self.issues[-1]
            case "POST", ["issues", number, "comments"] if not self.pulls:
                self.lists.setdefault(path, []).append(body | {"html_url": f"#{number}"})
            case "POST", ["issues", _, "comments"]:
                return self.comment(OWNER, body["body"])
            case "POST", ["issues", number, "labels"] if not self.pulls:
                self.labels.setdefault(int(number), []).extend(body["labels"])
                return [{"name": name} for name in body["labels"]]
            case "POST", ["pulls", number, "comments", first, "replies"]:
                comments = self.lists.get(f"pulls/{number}/comments", [])
                for comment in comments:
                    if comment["id"] == int(first) and "in_reply_to_id" not in comment:
                        return self.answer(comment, OWNER, body["body"])
                raise ApiError(404, "Parent comment not found")
            case "POST", ["issues", number, "labels"]:
                self.pulls[int(number) - 1]["labels"] += body["labels"]
            case "POST", ["pulls", number, "requested_reviewers"]:
                if not self.permissions.keys() >= set(body["reviewers"]):
                    raise ApiError(422, "Reviews may only be requested from collaborators.")
                self.pulls[int(number) - 1].update(body)
            case _:
                raise ApiError(404, "Not Found")
        return {}


def _node(pull):
    plain = ("id", "number", "url", "state", "title", "body", "isCrossRepository")
    names = {"headRefName": pull["head"], "baseRefName": pull["base"]}
    whose = {"login": "fork" if pull["isCrossRepository"] else REPOSITORY.partition("/")[0]}
    return {name: pull[name] for name in plain} | names | {"headRepositoryOwner": whose}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.loads(b"".join(self._body()) or "{}")
        self.server.requests.append(f"{self.command} {url.path}")
        try:
            self._serve(url, body)
        except ApiError as error:
            status, message = error.args
            errors = {"errors": [{"message": message}]}
            refusal = {"message": message, "documentation_url": "", "status": str(status)}
            self._send(errors if status == 200 else refusal, status)

    do_POST = do_PATCH = do_GET

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            yield chunk

    def _serve(self, url, body):
        github, path = self.server, url.path.removeprefix(f"/repos/{REPOSITORY}").lstrip("/")
        if url.hostname == "logs.localhost":
            return self._send(github.logs[int(path)])
        github.admit(path, self.headers["Authorization"])
        if path == "rate_limit":
            until = github.limited_until
            rate = {
                "remaining": 0 if until else 5000,
                "reset": int(until.timestamp()) if until else 0,
            }
            return self._send({"rate": rate, "resources": {"core": rate}})
        if path == "graphql":
            return self._send(
                {"data": github.graphql(body["query"].strip(), body.get("variables", {}))}
            )
        if self.command != "GET":
            written = github.write(self.command, path, body)
            if github.loses_answers:
                raise ApiError(504, "We couldn't respond to your request in time.")
            return self._send(written)
        if job := re.fullmatch(r"actions/jobs/(\d+)/logs", path):
            if github.logs[int(job[1])] is None:
                raise ApiError(410, "Gone")
            return self._send("", 302, Location=f"http://logs.localhost/{job[1]}")
        query = dict(parse_qsl(url.query))
        if answer := github.answers.get(path):
            return self._send(answer(query))
        found = github.read(path, query)
        return self._send_page(url, query, found) if isinstance(found, list) else self._send(found)

    def _send_page(self, url, query, whole):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        part = whole[(page - 1) * size : page * size]
        following = url._replace(query=urlencode(query | {"page": page + 1}))
        link = {"Link": f'<{following.geturl()}>; rel="next"'}
        name = _LISTED_AS.get(url.path.rpartition("/")[2])
        body = {"total_count": len(whole), name: part} if name else part
        self._send(body, **(link if page * size < len(whole) else {}))

    def _send(self, content, status=200, **headers):
        is_text = isinstance(content, str)
        data = (content if is_text else json.dumps(content)).encode()
        if self.command == "GET" and status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(data).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                self.send_response(304)
                self.send_header("ETag", headers["ETag"])
                return self.end_headers()
        self.server.counted += 1
        self.send_response(status)
        headers |= {"Content-Type": "text/plain" if is_text else "application/json; charset=utf-8"}
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return self.wfile.write(data)

    def log_message(self, *_):
        pass
