"""The settings that make Claude Code keep to `read-only`, and to the root's rules under `cwd`."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from routines_runner.engines.base import Environment, home_in
from routines_runner.errors import JSON_ERRORS
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions

Json = dict[str, Any]

WRONG_MODE = "a subagent with a permissionMode of its own has no shell under read-only"
# A subagent's own mode wins over the session's, and only a hook can see that it has.
_MODE_CHECK = f"""grep -q '"permission_mode":"dontAsk"' || {{ echo {WRONG_MODE} >&2; exit 2; }}"""
_MODE_GUARD = {"matcher": "Bash", "hooks": [{"type": "command", "command": _MODE_CHECK}]}
_RELATIVE_PATH_RULE = re.compile(
    r"(?P<tool>Read|Edit|Write|NotebookEdit|Glob|Grep)\((?!//|~)(?P<path>.+)\)"
)
SHARED = ".claude/settings.json"
LOCAL = ".claude/settings.local.json"


class SettingsFile(Struct, frozen=True):
    """One settings file. The paths in its rules start from `folder`."""

    folder: Path
    content: Json

    def rules(self, kind: str) -> list[str]:
        with suppress(LookupError, TypeError):
            return [rule for rule in self.content["permissions"][kind] if isinstance(rule, str)]
        return []

    def refusals(self) -> Iterator[str]:
        """Yield its `deny` and `ask` rules, which come to the same when nobody can be asked."""
        yield from self.anchored("deny")
        yield from self.anchored("ask")

    def anchored(self, kind: str) -> Iterator[str]:
        """Yield its rules of that kind, in a form that means the same in any settings file."""
        for rule in self.rules(kind):
            found = _RELATIVE_PATH_RULE.fullmatch(rule)
            if found is None:
                yield rule
                continue
            path = found["path"]
            if not path.startswith("/"):  # a leading `/` means another folder in another file
                yield rule
            if "/" not in path.rstrip("/"):  # a bare name matches at any depth
                path = f"**/{path}"
            path = re.sub(r"^\.?/", "", path)
            yield f"{found['tool']}(/{self.folder}/{path})"

    def hooks(self) -> Iterator[tuple[str, Json]]:
        """Yield each event with a group of its hooks, which are set to run in `folder`."""
        with suppress(LookupError, TypeError, AttributeError):
            for event, groups in self.content["hooks"].items():
                for group in groups:
                    hooks = [self._run_in_folder(hook) for hook in group["hooks"]]
                    yield event, group | {"hooks": hooks}

    def _run_in_folder(self, hook: Json) -> Json:
        if "args" in hook:  # no shell runs it
            folder = json.dumps(str(self.folder))[1:-1]
            return dict(json.loads(json.dumps(hook).replace("${CLAUDE_PROJECT_DIR}", folder)))
        if "command" in hook:
            enter = f'cd {shlex.quote(str(self.folder))}; export CLAUDE_PROJECT_DIR="$PWD"'
            return hook | {"command": f"{enter}; {hook['command']}"}
        return hook


def config_folder(env: Environment) -> Path:
    """Return the folder with the user's own settings and sessions."""
    return Path(env.get("CLAUDE_CONFIG_DIR") or home_in(env) / ".claude")


def settings_for(
    plan: RunPlan, root: Path, env: Environment, own_rules: Sequence[str]
) -> tuple[Json, Json]:
    """Return the values of `--settings` and `--managed-settings`. An empty one is not needed."""
    routine = plan.routine
    denied: list[str] = []
    hooks: Json = {}
    if root / routine.cwd != root:  # Claude Code looks only in the folder where it starts
        at_root = read_settings(root, root / SHARED, root / LOCAL)
        denied = _refusals(at_root)
        hooks = _unseen_hooks(root, at_root)
    settings: Json = {"permissions": {"allow": list(own_rules), "deny": denied}, "hooks": hooks}
    if routine.sandbox:  # its own cannot start inside ours
        settings["sandbox"] = {"enabled": False}

    if routine.permissions is Permissions.READ_ONLY:
        allowed = [*routine.allowed_tools, *own_rules]
        return _read_only(settings, allowed, _every_file(plan, root, env))
    if own_rules or denied or hooks or routine.sandbox:
        return settings, {}
    return {}, {}


def _unseen_hooks(root: Path, at_root: list[SettingsFile]) -> Json:
    """Return the root's hooks that Claude Code does not find from a folder below it."""
    if _hooks_are_off(at_root):
        return {}
    unseen = at_root
    if (root / ".git").exists():  # there it does find the local file, and no hook may run twice
        unseen = read_settings(root, root / SHARED)
    hooks: Json = {}
    for file in unseen:
        for event, group in file.hooks():
            hooks.setdefault(event, []).append(group)
    return hooks


def _every_file(plan: RunPlan, root: Path, env: Environment) -> list[SettingsFile]:
    """Return the user's and the project's settings files."""
    users = config_folder(env)
    cwd = root / plan.routine.cwd
    return [
        *read_settings(users, users / "settings.json"),
        *read_settings(root, root / SHARED, root / LOCAL),
        *read_settings(root, plan.project.root / LOCAL),  # which a worktree lacks
        *read_settings(cwd, cwd / SHARED, cwd / LOCAL),
    ]


def _read_only(settings: Json, allowed: list[str], files: list[SettingsFile]) -> tuple[Json, Json]:
    """Return settings and managed settings under which only the `allowed` rules allow anything.

    Managed rules replace all others, so they repeat the files' deny rules. An administrator's own
    managed settings shut ours out. Then the plain ones apply, where `ask` outranks each `allow`.
    """
    denied = list(dict.fromkeys(_refusals(files)))
    if _hooks_are_off(files):  # and the mode guard with them
        denied += ["Agent", "Skill"]
    inherited = {rule for file in files for rule in file.rules("allow")}
    settings["permissions"]["deny"] = denied
    settings["permissions"]["ask"] = sorted(inherited - set(allowed))
    settings["hooks"].setdefault("PreToolUse", []).append(_MODE_GUARD)
    settings.setdefault("sandbox", {})["autoAllowBashIfSandboxed"] = False
    managed = {
        "allowManagedPermissionRulesOnly": True,
        "permissions": {"allow": allowed, "deny": denied},
    }
    return settings, managed


def _refusals(files: list[SettingsFile]) -> list[str]:
    return [rule for file in files for rule in file.refusals()]


def merged(first: Any, second: Any) -> Any:
    """Join settings as Claude Code joins its files: lists add up, and the second value wins."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    return second


def runs_no_hooks(plan: RunPlan, root: Path, env: Environment) -> bool:
    """Return whether the user's or the project's settings switch off all hooks."""
    return _hooks_are_off(_every_file(plan, root, env))


def _hooks_are_off(files: list[SettingsFile]) -> bool:
    return any(file.content.get("disableAllHooks") for file in files)


def read_settings(folder: Path, *paths: Path) -> list[SettingsFile]:
    """Return those of the files that can be read. Their rules' paths start from `folder`."""
    files = []
    for path in paths:
        with suppress(OSError, TypeError, *JSON_ERRORS):  # Claude Code ignores such a file too
            files.append(SettingsFile(folder, dict(json.loads(path.read_bytes()))))
    return files
