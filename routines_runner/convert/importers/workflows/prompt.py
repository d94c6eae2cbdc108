"""Have a workflow's prompt speak of what a routine has, and no longer of GitHub's tools."""

import re
from collections.abc import Iterator

from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.outputs import PULL_REQUEST, PUSH, Outputs
from routines_runner.models.project import Project
from routines_runner.repo.git import git_of, git_trouble
from routines_runner.system.text import one_line

SCRATCH_ON_GITHUB = "/tmp/gh-aw"  # the sandbox hides /tmp
SCRATCH_HERE = ".gh-aw"
_ON_GITHUB = re.compile(r"[@/]github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")
_REPOSITORY = re.compile(r"\$\{\{\s*github\.repository\s*\}\}")
_WORKSPACE = re.compile(r"\$\{\{\s*github\.workspace\s*\}\}")
# Expressions, templates and includes, which only GitHub fills in.
_FOREIGN = re.compile(r"\$\{\{[^{}]*\}\}|\{\{#[^{}]*\}\}|^@(?:include|import)\b.*", re.MULTILINE)
# A word that could be a tool's name, with the words around it that say to call it.
_CALL = re.compile(
    r"""
    (?i:\b(?:call|calling|invoke|use|using)\ (?:the\ )?)?
    (?<![\w/.`-])(?P<opens>`?)(?:safeoutputs[/_\ -]+|mcp__\w+?__)?
    (?P<name>noop|[a-z]+(?:[_-][a-z]+)+)
    (?![\w/@-])(?P<closes>`?)
    (?:\ safe[-\ ]outputs?)?(?:\ tools?\b)?(?:\ from\ the\ `?safeoutputs`?\ MCP\ server)?
    """,
    re.VERBOSE,
)
_READS = re.compile(
    r"(get|list|search)_(code|commit|diff|discussion|file_contents|issue|job|label|pull|"
    r"release|repositor|workflow)\w*|(issue|pull_request)_read"
)
_USUAL_OUTPUTS = (
    *("create-issue", "update-issue", "close-issue", "create-discussion"),
    *("add-comment", "add-labels", PULL_REQUEST),
)
_WITHOUT_DECLARING = {
    "noop": "answer with the status quiet",
    "missing-tool": "say in your answer what is missing",
    "missing-data": "say in your answer what is missing",
    "report-incomplete": "answer with the status failed",
}
_HEADING = "## How this runs now"
_NO_TOOLS = (
    "The text above was written for GitHub's Agentic Workflows. Their tools and safe outputs are "
    "not here. Where it named one, square brackets say what to do instead, and an example of a "
    "call shows only what to say. What you cannot do, describe in your answer."
)


def repository_of(project: Project) -> str | None:
    """Return the project's `owner/name` on GitHub, if its remote is there."""
    if git_trouble(project):
        return None
    found = _ON_GITHUB.search(git_of(project).ask("config", "remote.origin.url") or "")
    return found[1] if found else None


def with_repository(text: str, repository: str | None) -> str:
    """Fill in the expressions whose values are known here."""
    text = _WORKSPACE.sub(".", text)
    return _REPOSITORY.sub(repository, text) if repository else text


def adapt_prompt(
    task: Task,
    outputs: Outputs,
    missing_tools: list[str],
    skipped_steps: list[str],
    repository: str | None,
) -> None:
    if not task.prompt.strip():
        return
    has_scratch = SCRATCH_HERE in str(task.keys.get("setup"))
    prompt = task.prompt.replace(SCRATCH_ON_GITHUB, SCRATCH_HERE if has_scratch else "$TMPDIR")
    prompt = _without_tools(with_repository(prompt, repository), outputs)
    if foreign := dict.fromkeys(_FOREIGN.findall(prompt)):
        task.lost.append(f"in the prompt, these stay as text: {one_line(', '.join(foreign))}")
    facts = _facts(task, outputs, missing_tools, skipped_steps, repository)
    task.prompt = "\n\n".join([prompt.rstrip(), _HEADING, _NO_TOOLS, *facts])


def _without_tools(prompt: str, outputs: Outputs) -> str:
    def replaced(word: re.Match[str]) -> str:
        instead = _instead_of(word["name"], outputs)
        if instead is None:
            return word[0]
        if word["opens"] and word["closes"]:
            return f"[{instead}]"
        return f"{word['opens']}[{instead}]{word['closes']}"

    return _CALL.sub(replaced, prompt)


def _instead_of(word: str, outputs: Outputs) -> str | None:
    """Say what to do in place of calling that tool. None if the word names none."""
    name = word.replace("_", "-")
    in_words = name.replace("-", " ")
    if _READS.fullmatch(word):
        return f"read from GitHub: {in_words}"
    if name in outputs.actions:
        return f"ask for the action {outputs.actions[name]}"
    if name in (PULL_REQUEST, PUSH) and outputs.proposes:
        return "leave your changes in the working folder"
    if name in _WITHOUT_DECLARING:
        return _WITHOUT_DECLARING[name]
    if name in _USUAL_OUTPUTS or name in outputs.names:
        return f"describe in your answer: {in_words}"
    return None


def _facts(
    task: Task,
    outputs: Outputs,
    missing_tools: list[str],
    skipped_steps: list[str],
    repository: str | None,
) -> Iterator[str]:
    if task.keys.get("secrets"):
        yield f"Read GitHub with `gh`, and give it `--repo {repository or 'OWNER/NAME'}`."
    if missing_tools:
        yield f"You do not have these tools: {', '.join(missing_tools)}."
    if skipped_steps:
        yield f"These steps have not run, so their results are missing: {'; '.join(skipped_steps)}."
    if task.keys.get("memory"):
        yield "No memory folder lasts between runs. Keep what you must remember in your notes."
    if outputs.proposes:
        yield "All your changes make one proposal. Create no branch and no pull request yourself."
    if outputs.title_prefix:
        yield f'If you change files, start your summary with "{outputs.title_prefix}".'
