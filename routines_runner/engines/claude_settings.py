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
_PATH_RULE = re.compile(r"(Read|Edit|Write|NotebookEdit|Glob|Grep)\((?!//|~)(.+)\)")
SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


class SettingsFile(Struct, frozen=True):
    """One settings file. The paths in its rules start from `folder`."""

    folder: Path
    content: Json

    def rules(self, kind: str) -> list[str]:
        with suppress(LookupError, TypeError):
            return [rule for rule in self.content["permissions"][kind] if isinstance(rule, str)]
        return []

    def refusals(self) -> Iterator[str]:
        """Its `deny` and `ask` rules, which come to the same when there is nobody to ask."""
        yield from self.anchored("deny")
        yield from self.anchored("ask")

    def anchored(self, kind: str) -> Iterator[str]:
        """Its rules of that kind, in a form that means the same in any settings file."""
        for rule in self.rules(kind):
            found = _PATH_RULE.fullmatch(rule)
            if not (found and found[2].startswith("/")):
                yield rule
            if found:
                path = found[2] if "/" in found[2].rstrip("/") else f"**/{found[2]}"
                yield f"{found[1]}(/{self.folder}/{re.sub(r'^[.]?/', '', path)})"

    def hooks(self) -> Iterator[tuple[str, Json]]:
        """Each event and group of hooks, set to run in `folder`."""
        with suppress(LookupError, TypeError, AttributeError):
            for event, groups in self.content["hooks"].items():
                for group in groups:
                    yield event, group | {"hooks": list(map(self._at_home, group["hooks"]))}

    def _at_home(self, hook: Json) -> Json:
        if "args" in hook:  # no shell runs it
            folder = json.dumps(str(self.folder))[1:-1]
            return dict(json.loads(json.dumps(hook).replace("${CLAUDE_PROJECT_DIR}", folder)))
        if "command" in hook:
            enter = f'cd {shlex.quote(str(self.folder))}; export CLAUDE_PROJECT_DIR="$PWD"'
            return hook | {"command": f"{enter}; {hook['command']}"}
        return hook


def own_settings(
    plan: RunPlan, root: Path, env: Environment, verify_rules: Sequence[str]
) -> tuple[Json, Json]:
    """Return the values of `--settings` and `--managed-settings`. An empty one is not needed."""
    routine, cwd = plan.routine, root / plan.routine.cwd
    rules: dict[str, list[str]] = {"allow": list(verify_rules), "deny": []}
    settings: Json = {"permissions": rules, "hooks": {}}
    if routine.sandbox:  # its own cannot start inside ours
        settings["sandbox"] = {"enabled": False}
    at_root = read_settings(root, root / SHARED, root / LOCAL)
    if cwd != root:  # Claude Code looks only in the folder where it starts
        rules["deny"] = [rule for file in at_root for rule in file.refusals()]
        # It does find the local file at the top of a repository, and no hook may run twice.
        unseen = read_settings(root, root / SHARED) if (root / ".git").exists() else at_root
        if not _hooks_are_off(at_root):
            for event, group in (hook for file in unseen for hook in file.hooks()):
                settings["hooks"].setdefault(event, []).append(group)
    if routine.permissions is not Permissions.READ_ONLY:
        needed = rules["allow"] or rules["deny"] or settings["hooks"] or routine.sandbox
        return (settings if needed else {}), {}

    own = Path(env.get("CLAUDE_CONFIG_DIR") or home_in(env) / ".claude")
    files = [
        *read_settings(own, own / "settings.json"),
        *at_root,
        *read_settings(root, plan.project.root / LOCAL),  # which a worktree lacks
        *read_settings(cwd, cwd / SHARED, cwd / LOCAL),
    ]
    allowed = [*routine.allowed_tools, *verify_rules]
    denied = list(dict.fromkeys(rule for file in files for rule in file.refusals()))
    if _hooks_are_off(files):  # and the guard with them
        denied += ["Agent", "Skill"]
    settings["hooks"].setdefault("PreToolUse", []).append(_MODE_GUARD)
    settings.setdefault("sandbox", {})["autoAllowBashIfSandboxed"] = False
    # Managed rules replace all others, deny rules too. An administrator's own managed settings
    # shut ours out; then these apply instead, and `ask` outranks each inherited `allow`.
    inherited = {rule for file in files for rule in file.rules("allow")}
    rules |= {"deny": denied, "ask": sorted(inherited - set(allowed))}
    managed = {
        "allowManagedPermissionRulesOnly": True,
        "permissions": {"allow": allowed, "deny": denied},
    }
    return settings, managed


def merged(first: Any, second: Any) -> Any:
    """Join settings as Claude Code joins its files: lists add up, and the second value wins."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    return second


def _hooks_are_off(files: list[SettingsFile]) -> bool:
    return any(file.content.get("disableAllHooks") for file in files)


def read_settings(folder: Path, *paths: Path) -> list[SettingsFile]:
    files = []
    for path in paths:
        with suppress(OSError, TypeError, *JSON_ERRORS):  # Claude Code ignores such a file too
            files.append(SettingsFile(folder, dict(json.loads(path.read_bytes()))))
    return files
