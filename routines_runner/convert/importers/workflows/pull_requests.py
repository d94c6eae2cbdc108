"""A workflow's `create-pull-request`, as `deliver`, `pull_request` and `paths`."""

from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.fields import (
    Fields,
    has_expression,
    is_false,
    is_true,
    lose,
    mapping,
    take_texts,
    texts,
)
from routines_runner.models.routine import Deliver

_LIMITS = ("base-branch", "allowed-files", "excluded-files")
# What GitHub keeps out of a workflow's pull request by default.
_HIDDEN_FOLDERS = ".*/**"
_PROTECTED_AT_THE_TOP = ("README.md", "CONTRIBUTING.md", "SECURITY.md", "CODE_OF_CONDUCT.md")
_PROTECTED_ANYWHERE = """
    AGENTS.md CLAUDE.md GEMINI.md CODEOWNERS DESIGN.md
    package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml
    bun.lockb bunfig.toml deno.json deno.jsonc deno.lock go.mod go.sum
    requirements.txt Pipfile Pipfile.lock pyproject.toml setup.py setup.cfg uv.lock
    Gemfile Gemfile.lock mix.exs mix.lock stack.yaml stack.yaml.lock
    pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.properties
    global.json NuGet.Config Directory.Packages.props
"""


def carry_pull_request(task: Task, options: Fields, *, stays_here: bool) -> None:
    has_unknown_limits = any(has_expression(options.get(name)) for name in _LIMITS)
    is_staged = is_true(options.pop("staged", None))
    task.keys["base"] = "".join(take_texts(options, "base-branch"))
    left_out = [*take_texts(options, "excluded-files"), *_protected(task, options)]
    task.keys["paths"] = [*take_texts(options, "allowed-files"), *(f"!{p}" for p in left_out)]
    if stays_here or is_staged or has_unknown_limits:
        task.lost.append("opening its pull request; its changes wait here as a proposal")
    else:
        task.keys["deliver"] = Deliver.PR.value
        task.keys["pull_request"] = _how_it_opens(options)
        task.notes.append("it pushes and opens its pull request in your name, which starts your CI")
    lose(task, "create-pull-request", options)


def _how_it_opens(options: Fields) -> dict[str, object]:
    how: dict[str, object] = {
        "draft": not is_false(options.pop("draft", None)),
        "labels": take_texts(options, "labels"),
        "reviewers": take_texts(options, "reviewers"),
        "auto_merge": is_true(options.pop("auto-merge", None)),
    }
    return {name: value for name, value in how.items() if value}


def _protected(task: Task, options: Fields) -> list[str]:
    """Return patterns of the files that it may not change."""
    given = options.pop("protected-files", "")
    fields = mapping(given) or {"policy": given}
    if fields.get("policy") == "allowed":
        return []
    exceptions = texts(fields.get("exclude"))
    at_the_top = [name for name in _PROTECTED_AT_THE_TOP if name not in exceptions]
    anywhere = [name for name in _PROTECTED_ANYWHERE.split() if name not in exceptions]
    lose(task, "protected-files.exclude", [name for name in exceptions if name.endswith("/")])
    return [_HIDDEN_FOLDERS, *at_the_top, f"**/{{{','.join(anywhere)}}}"]
