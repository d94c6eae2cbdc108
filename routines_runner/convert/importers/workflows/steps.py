"""A workflow's `steps`, as `setup`."""

import re
import shlex

from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.fields import Fields, has_expression, mapping
from routines_runner.convert.importers.workflows.prompt import (
    SCRATCH_HERE,
    SCRATCH_ON_GITHUB,
    with_repository,
)
from routines_runner.definition.document import Data
from routines_runner.system.secrets import VARIABLE_NAME
from routines_runner.system.text import one_line

_PLAIN_FIELDS = {"name", "id", "run", "env"}
_JOBS_TOKEN = re.compile(r"\$\{\{\s*(github\.token|secrets\.GITHUB_TOKEN)\s*\}\}")
_RUNNERS_VARIABLE = re.compile(r"\b(?:GITHUB|RUNNER)_[A-Z_]+")
_END = "END_OF_STEP"
_MAKE_SCRATCH = f"mkdir -p {SCRATCH_HERE}/agent && echo '*' > {SCRATCH_HERE}/.gitignore"


def carry_steps(task: Task, steps: Data, repository: str | None) -> list[str]:
    """Return the names of the steps that are left out."""
    scripts = []
    skipped = []
    for number, data in enumerate(steps if isinstance(steps, list) else [steps], 1):
        step = mapping(data)
        if not data or _checks_out_this_repository(step):
            continue
        if script := _script(step, repository):
            scripts.append(script)
        else:
            skipped.append(one_line(str(step.get("name") or step.get("uses") or number), 80))
    if skipped:
        task.lost.append(f"these steps, which need GitHub Actions: {'; '.join(skipped)}")
    if scripts:
        setup = "\n".join(scripts)
        if SCRATCH_ON_GITHUB in setup:
            setup = f"{_MAKE_SCRATCH}\n{setup.replace(SCRATCH_ON_GITHUB, SCRATCH_HERE)}"
        task.keys["setup"] = f"set -e\n{setup}\n"
        task.notes.append("its steps are `setup`: they reach only `network`, and leave no server")
    return skipped


def _checks_out_this_repository(step: Fields) -> bool:
    is_plain = not mapping(step.get("with")).keys() & {"repository", "ref", "path"}
    return str(step.get("uses")).startswith("actions/checkout@") and is_plain


def _script(step: Fields, repository: str | None) -> str | None:
    """Return a command that runs the step in bash, as GitHub does. None if it cannot run here."""
    run = step.get("run")
    if not isinstance(run, str) or step.keys() - _PLAIN_FIELDS:
        return None
    given = mapping(step.get("env")).items()
    env = {name: str(value) for name, value in given if not _JOBS_TOKEN.fullmatch(str(value))}
    if "GITHUB_REPOSITORY" in _RUNNERS_VARIABLE.findall(run):
        env["GITHUB_REPOSITORY"] = "${{ github.repository }}"
    if set(_RUNNERS_VARIABLE.findall(run)) - env.keys() or _END in run:
        return None
    if not all(map(VARIABLE_NAME.fullmatch, env)):
        return None
    variables = [f"{name}={shlex.quote(with_repository(env[name], repository))}" for name in env]
    # Not on standard input, where a command of the step could read the rest of it.
    start = " ".join([*variables, f"bash -e /dev/fd/3 3<<'{_END}'"])
    # With a space at the end of any line, YAML would write the whole script on one.
    lines = [line.rstrip() for line in with_repository(run, repository).rstrip().split("\n")]
    script = "\n".join([start, *lines, _END])
    return None if has_expression(script) else script
