"""GitHub Agentic Workflows: Markdown files with a workflow's frontmatter.

Each module takes out of the frontmatter what it carries over, so that all the rest can be named.
"""

from pathlib import Path

from routines_runner.convert.importers.task import Task, read_markdown
from routines_runner.convert.importers.workflows.fields import Fields, lose, mapping, switched_on
from routines_runner.convert.importers.workflows.network import carry_network
from routines_runner.convert.importers.workflows.outputs import carry_outputs
from routines_runner.convert.importers.workflows.prompt import adapt_prompt, repository_of
from routines_runner.convert.importers.workflows.steps import carry_steps
from routines_runner.convert.importers.workflows.tools import carry_tools
from routines_runner.convert.importers.workflows.triggers import carry_triggers
from routines_runner.engines import ENGINES
from routines_runner.models.project import Project

_ABOUT_THE_FILE = ("name", "source", "emoji")


def read_workflow(file: Path, project: Project) -> Task | None:
    """Read a workflow. A file with no `on` is a fragment or no workflow, and gives None."""
    task, fields = read_markdown(file, file.stem)
    if "on" not in fields:
        return None
    repository = repository_of(project)
    task.keys["description"] = fields.pop("description", None)
    carry_triggers(task, fields.pop("on"))
    _carry_engine(task, fields)
    if minutes := fields.pop("timeout-minutes", None) or fields.pop("timeout_minutes", None):
        task.keys["timeout"] = f"{minutes}m"
    # On GitHub it had a machine of its own, behind a firewall.
    task.keys["worktree"] = True
    task.keys["sandbox"] = True
    outputs = carry_outputs(task, switched_on(mapping(fields.pop("safe-outputs", None))))
    tools = carry_tools(task, mapping(fields.pop("tools", None)), proposes=outputs.proposes)
    carry_network(task, fields.pop("network", ""), reads_github=tools.reads_github)
    skipped_steps = carry_steps(task, fields.pop("steps", []), repository)
    missing = [*tools.missing, *mapping(fields.get("mcp-servers"))]
    if fields.pop("if", None):
        task.lost.append("its condition, `if`, so it runs every time; a `gate` can decide that")
    if rest := [f"`{key}`" for key in fields if key not in _ABOUT_THE_FILE]:
        task.lost.append(", ".join(rest))
    adapt_prompt(task, outputs, missing, skipped_steps, repository)
    return task


def _carry_engine(task: Task, fields: Fields) -> None:
    given = fields.pop("engine", "")
    engine = mapping(given) or {"id": given}
    name = str(engine.pop("id", ""))
    model = fields.pop("model", None) or engine.pop("model", None)
    if name in ENGINES:
        task.keys["engine"] = name
        task.keys["model"] = model
    elif name or model:  # without a name it is Copilot, which has its own names for models
        with_model = f" and its model {model}" if model else ""
        task.lost.append(f"the engine {name or 'copilot'}{with_model}; it runs on your default one")
    task.keys["max_turns"] = fields.pop("max-turns", None) or engine.pop("max-turns", None)
    lose(task, "engine", engine)
