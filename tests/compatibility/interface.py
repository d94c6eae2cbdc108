"""The public interface, as one fact a line. `python -m tests.compatibility.interface` prints it.

At a release, save the output as `interface-VERSION.txt`. A line leaves that file only if the
release's manual did not promise it, or the changelog gives the step to upgrade.
"""

import hmac
import json
import os
import re
from unittest.mock import patch

import msgspec
from typer.main import get_command

from routines_runner.cli.app import build_app
from routines_runner.daemon import control
from routines_runner.mcp.server import build_server
from routines_runner.models.fleet import Job, Worker
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.records import Delivery, ItemState, MessageKind
from routines_runner.models.triggers import Trigger
from routines_runner.settings import Settings
from routines_runner.store.state import Store
from routines_runner.web import actions, answers, editor, proposals
from routines_runner.web.app import create_app
from tests.benchmarks.bench import sandbox
from tests.support.mcp_client import connect
from tests.support.repo import Repo
from tests.support.world import configure
from tests.web.serving import serving

_JSON_COMMANDS = (
    "trigger job --dry-run",
    "trigger job --input tone=dry --text hello",
    "trigger queue",
    "trigger plain --in 1h",
    "enable job --no-warmup",
    "remind 2h Look.",
    "loop 5m Look.",
    "token create job",
    "token list",
    "list",
    "show job",
    "history",
    "inbox",
    "items queue",
    "memory job",
    "stats",
    "why job",
    "doctor",
    "check",
    "catalog",
    "gc",
    "daemon status",
    "import task/SKILL.md",
    "export plain --github-actions --install-from .",
)
_CONVERSATION = (
    "reply talk --keep Brief.",
    "reply talk Again.",
    "thread talk",
    "show RUN",
    "memory talk",
    "stats talk --by-version",
    "try talk --last 1",
)
_EXITING_COMMANDS = ("trigger plain", "trigger failing", "trigger unknown", "list --unknown")
_MCP_CALLS = {
    "create_routine": {"name": "made", "prompt": "Look.", "frequency": "daily"},
    "update_routine": {"name": "made", "text": "---\nfrequency: daily\n---\nLook again.\n"},
    "enable_routine": {"name": "made"},
    "show_routine": {"name": "made"},
    "disable_routine": {"name": "made"},
    "delete_routine": {"name": "made"},
    "trigger_routine": {"name": "plain"},
    "set_reminder": {"when": "in 2 hours", "prompt": "Look."},
    "cancel_run": {"name_or_run": "plain"},
    "list_routines": {},
    "read_history": {},
    "read_log": {"name_or_run": "plain"},
    "read_inbox": {},
    "read_thread": {"name_or_run": "talk"},
    "reply_to_run": {"name_or_run": "plain", "text": "Again."},
}


def fields(value, path=""):
    """The path of every field in a JSON value."""
    if isinstance(value, list):
        for element in value:
            yield from fields(element, f"{path}[]")
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")


def commands(command, path="routines"):
    yield f"command {path}"
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for count in range(sum(p.required for p in arguments), len(arguments) + 1):
        yield f"command {path} takes {count} arguments"
    if any(argument.nargs != 1 for argument in arguments):
        yield f"command {path} takes more arguments"
    if not any(p.required for p in command.params if p not in arguments):
        yield f"command {path} needs no option"
    for option in (p for p in command.params if p not in arguments):
        for spelling in option.opts:
            yield f"option {path} {spelling} {'is a flag' if option.is_flag else 'takes a value'}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def properties(schema, definitions, path=""):
    """Each property of a JSON Schema, and each value that one offers."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    for inner in (*schema.get("anyOf", ()), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from properties(inner, definitions, path)
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from properties(inner, definitions, f"{path}.{name}")


def _properties_of(model):
    schema = msgspec.json.schema(model)
    return properties(schema, schema["$defs"])


def _declared(repo):
    yield from commands(get_command(build_app()))
    keys = repo.json("schema")
    yield from (f"key {fact}" for fact in properties(keys, keys["properties"]))
    yield from (f"config {fact}" for fact in _properties_of(Settings))
    for words in (Status, Reason, Trigger, Delivery, MessageKind, ItemState):
        yield from (f"value {words.__name__} {word}" for word in words)
    for route in create_app(None).routes:
        yield from (f"route {method} {route.path}" for method in getattr(route, "methods", ["GET"]))
    for body in (actions.Start, proposals.Verdict, answers.Done, editor.Draft):
        yield from (f"http {body.__name__} {fact}" for fact in _properties_of(body))
    worker = msgspec.to_builtins(Worker("name", (), 1, (Job("run", "routine"),)))
    yield from (f"json fleet status []{f}" for f in fields(json.loads(json.dumps(worker))))


def _write_routines(repo):
    configure('[channels]\nteam = "json://127.0.0.1:9"')
    repo.routine("plain", command="true", frequency="daily")
    repo.routine("failing", command="false", colour="an unknown key")
    repo.routine("queue", command="env", for_each="echo a")
    events = {"after": "plain", "on_commit": "main", "watch": "in/*", "github": "issues"}
    worktree = {"worktree": True, "memory": True, "notify": "team", "send": "review"}
    repo.routine(
        "job", command="env; touch out", gate="echo on", inputs={"tone": ""}, **events, **worktree
    )
    repo.write("task/SKILL.md", "Look.")


def _command_line(repo):
    for line in _JSON_COMMANDS:
        yield from (f"json {line} {f}" for f in fields(repo.json(*line.split(), code=None)))
    for line in _EXITING_COMMANDS:
        yield f"exit {line} {repo.routines(*line.split(), code=None).code}"
    yield from _variables(repo.routines("logs", "job").out + repo.routines("logs", "queue").out)


def _conversation(repo):
    repo.routine("talk", command="env; touch said", worktree=True, memory=True)
    run = repo.json("trigger", "talk")["id"]
    for line in _CONVERSATION:
        arguments = line.replace("RUN", run).split()
        yield from (f"json {line} {f}" for f in fields(repo.json(*arguments)))
    yield from _variables(repo.routines("logs", "talk").out)


def _variables(logs):
    return (f"variable {name}" for name in re.findall(r" (ROUTINE_\w+)=", logs))


def _mcp(repo):
    with connect(build_server(repo.root, Store())) as call:
        for tool in call.tools():
            yield f"mcp {tool.name} needs {sorted(tool.input_schema.get('required', ()))}"
            yield from (f"mcp {tool.name} takes {p}" for p in tool.input_schema["properties"])
        for tool, arguments in _MCP_CALLS.items():
            yield from (f"mcp {tool} gives {f}" for f in fields(call(tool, **arguments)))


def _http(repo):
    with serving() as client:
        token, hook = (repo.json("token", "create", which) for which in ("job", "--github"))
        signature = hmac.new(hook["token"].encode(), b"{}", "sha256").hexdigest()
        ping = {"X_GitHub_Event": "ping", "X_Hub_Signature_256": f"sha256={signature}"}
        replies = {
            "fire": client.post(token["url"], Authorization=f"Bearer {token['token']}"),
            "refusal": client.post(token["url"]),
            "webhook": client.post(hook["url"], b"{}", **ping),
        }
    for name, reply in replies.items():
        yield from (f"http {name} {reply.status} {field}" for field in fields(reply.json))


def interface(repo):
    _write_routines(repo)
    with patch.object(control, "start", os.getpid):  # so that nothing fires
        parts = (_declared, _command_line, _conversation, _mcp, _http)
        return {fact for part in parts for fact in part(repo)}


if __name__ == "__main__":
    with sandbox() as folder:
        print(*sorted(interface(Repo.create(folder / "project"))), sep="\n")
