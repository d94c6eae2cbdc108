"""What an agentic workflow may do, as a routine. The inputs are made up."""

import pytest
import yaml

from routines_runner.system.globs import not_allowed
from tests.support.world import configure


class Result:
    def __init__(self, repo, prompt, fields):
        repo.write("flow.md", f"---\n{yaml.safe_dump({'on': 'daily'} | fields)}---\n{prompt}\n")
        [said] = repo.json("import", "flow.md")
        self.lost = "\n".join(said["lost"])
        self.notes = "\n".join(said["notes"])
        self.file = repo.root / ".claude/routines/flow.md"
        _, keys, self.prompt = self.file.read_text().split("---\n", 2)
        self.keys = yaml.safe_load(keys)


@pytest.fixture
def convert(repo):
    def convert(prompt="Go.", **fields):
        return Result(repo, prompt, {name.replace("_", "-"): v for name, v in fields.items()})

    return convert


def test_a_workflow_that_names_no_tools_may_only_read_in_the_sandbox(convert):
    result = convert()
    assert (result.keys["permissions"], result.keys["sandbox"]) == ("read-only", True)
    assert result.keys["network"] == ["api.github.com"]
    assert "can only read this repository" in result.notes


def test_a_workflow_without_githubs_tools_gets_no_token_and_no_host(convert):
    assert not convert(tools={"github": False}).keys.keys() & {
        "secrets",
        "network",
        "allowed_tools",
    }


def test_shell_rules_are_kept(convert):
    tools = {"github": False, "bash": ["make test", "git:*", "jq *"], "web-fetch": None}
    rules = ["Bash(make test)", "Bash(git *)", "Bash(jq *)", "WebFetch"]
    assert convert(tools=tools).keys["allowed_tools"] == rules


@pytest.mark.parametrize("bash", [True, ["*"], [":*"]])
def test_any_command_is_full_without_the_web_and_keeps_no_changes(convert, bash):
    keys = convert(tools={"bash": bash}).keys
    assert (keys["permissions"], keys["deliver"]) == ("full", "none")
    assert keys["disallowed_tools"] == ["WebFetch", "WebSearch"]


@pytest.mark.parametrize("tool", ["bash", "edit", "web-fetch"])
def test_a_tool_that_is_switched_off_gives_nothing(convert, tool):
    keys = convert(tools={"github": False, tool: False}).keys
    assert (keys["permissions"], keys.get("allowed_tools")) == ("read-only", None)


def test_rules_that_the_default_engine_cannot_keep_are_named(convert):
    configure('engine = "codex"')
    assert "`disallowed_tools`" in convert(tools={"bash": True}).lost


@pytest.mark.parametrize(
    ("fields", "model"),
    [({"engine": "claude", "model": "opus"}, "opus"), ({"model": "gpt-5"}, None)],
)
def test_a_model_is_kept_only_with_its_engine(convert, fields, model):
    result = convert(**fields)
    assert result.keys.get("model") == model
    assert ("gpt-5" in result.lost) == (model is None)


def test_ecosystems_and_domains_become_hosts(convert):
    allowed = ["defaults", "go", "https://docs.example.com", "zig", "local", "10.0.0.1"]
    result = convert(network={"allowed": allowed}, tools={"github": False})
    hosts = ["proxy.golang.org", "sum.golang.org", "docs.example.com", "*.docs.example.com"]
    assert result.keys["network"] == hosts
    assert "under `network`: zig, local, 10.0.0.1" in result.lost


def test_no_pattern_is_kept_that_covers_a_blocked_host(convert):
    network = {"allowed": ["example.com", "python"], "blocked": ["cdn.example.com", "python"]}
    assert convert(network=network, tools={"github": False}).keys["network"] == ["example.com"]


def test_safe_outputs_become_actions_that_wait_for_a_person(convert):
    outputs = {
        "create-issue": {"title-prefix": "[qa] ", "labels": ["qa"], "expires": "2d"},
        "add-comment": {"target": "*", "max": 100},
        "add-labels": {"allowed": ["bug", "wip-1"], "blocked": ["wip*"], "target": "7"},
        "create-discussion": None,
    }
    result = convert(safe_outputs=outputs)
    about = 'File an issue. Start its title with "[qa]". Give it the labels qa'
    assert result.keys["actions"] == {
        "issue": {"about": about, "max": 1, "labels": ["qa"]},
        "comment": {"max": 50, "args": {"number": r"\d+"}},
        "label": {"labels": ["bug"], "max": 3, "args": {"number": "7"}},
    }
    for part in ("`create-issue`: expires", "`add-comment`: max", "create-discussion"):
        assert part in result.lost


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("create-issue", {"target-repo": "acme/other"}),
        ("add-comment", {"target": "${{ inputs.number }}"}),
        ("add-labels", None),
        ("add-labels", {"allowed": ["bug"], "blocked": "${{ vars.BLOCKED }}"}),
    ],
)
def test_an_output_whose_limits_cannot_be_kept_is_left_out(convert, output, options):
    result = convert(safe_outputs={output: options})
    assert "actions" not in result.keys and f"`{output}`, as" in result.lost


def test_a_pull_request_is_a_draft_unless_it_says_otherwise(convert):
    options = {"labels": ["docs"], "base-branch": "main", "title-prefix": "[docs] "}
    result = convert(safe_outputs={"create-pull-request": options})
    assert [result.keys[key] for key in ("permissions", "deliver", "base")] == [
        "edit",
        "pr",
        "main",
    ]
    assert result.keys["pull_request"] == {"draft": True, "labels": ["docs"]}
    assert 'start your summary with "[docs]"' in result.prompt


@pytest.mark.parametrize(
    ("options", "may_change"),
    [
        (None, ["docs/a.md", "src/a.py"]),
        ({"allowed-files": ["docs/**"], "protected-files": "allowed"}, ["docs/a.md"]),
        ({"excluded-files": ["src/**"]}, ["docs/a.md"]),
        ({"protected-files": {"exclude": ["README.md"]}}, ["README.md", "docs/a.md", "src/a.py"]),
    ],
)
def test_a_pull_request_changes_no_file_that_the_workflows_could_not(convert, options, may_change):
    files = [".github/workflows/ci.yml", "README.md", "docs/a.md", "go.mod", "web/package.json"]
    files.append("src/a.py")
    paths = convert(safe_outputs={"create-pull-request": options}).keys["paths"]
    assert sorted(set(files) - set(not_allowed(files, paths))) == may_change


@pytest.mark.parametrize(
    "outputs",
    [
        {"staged": True, "create-pull-request": None},
        {"create-pull-request": {"target-repo": "acme/other"}},
        {"create-pull-request": {"allowed-files": "${{ inputs.files }}"}},
    ],
)
def test_a_pull_request_that_would_go_further_than_the_workflows_is_not_opened(convert, outputs):
    result = convert(safe_outputs=outputs)
    assert "deliver" not in result.keys and "wait here as a proposal" in result.lost


def test_plain_steps_run_as_setup_and_leave_their_files_where_the_prompt_says(repo, convert):
    repo.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    script = 'cat\n[[ -n "$WORD" ]]  \necho "$WORD $GITHUB_REPOSITORY" > /tmp/gh-aw/agent/found\n'
    env = {"WORD": "it's", "GH_TOKEN": "${{ github.token }}"}
    steps = [{"uses": "actions/checkout@v5"}, {"run": script, "env": env}]
    result = convert("Read /tmp/gh-aw/agent/found.", steps=steps)
    assert result.prompt.startswith("Read .gh-aw/agent/found.")
    assert "setup: |" in result.file.read_text()
    setup = repo.json("show", "flow")["settings"]["setup"]
    repo.routine("probe", setup=setup, command="cat .gh-aw/agent/found")
    assert repo.trigger("probe")["summary"] == "it's acme/shop"


@pytest.mark.parametrize(
    "step",
    [
        {"uses": "actions/setup-node@v5"},
        {"uses": "actions/checkout@v5", "with": {"repository": "acme/other"}},
        {"run": "make", "if": "github.event_name == 'push'"},
        {"run": 'echo a=b >> "$GITHUB_OUTPUT"'},
        {"run": "deploy", "env": {"KEY": "${{ secrets.KEY }}"}},
    ],
)
def test_a_step_that_needs_github_is_named_to_the_owner_and_the_agent(convert, step):
    result = convert(steps=[{"name": "Prepare", **step}])
    assert "setup" not in result.keys
    assert "Prepare" in result.lost and "Prepare" in result.prompt


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Call the `create_issue` safe-output tool.", "[ask for the action issue]."),
        ("You must call `noop` then.", "You must [answer with the status quiet] then."),
        ("Use safeoutputs/add_comment.", "[describe in your answer: add comment]."),
        ("Then `publish-page`.", "Then [describe in your answer: publish page]."),
        ("Look, using `list_commits`.", "Look, [read from GitHub: list commits]."),
        ("Use the `retry_count` of acme/create-issue@v2.", None),
    ],
)
def test_the_prompt_names_no_tool_that_is_gone(convert, written, meant):
    outputs = {"create-issue": None, "jobs": {"publish-page": {"runs-on": "ubuntu-latest"}}}
    assert convert(written, safe_outputs=outputs).prompt.splitlines()[0] == (meant or written)


def test_the_agent_is_told_which_tools_it_lacks(convert):
    result = convert(tools={"playwright": None}, mcp_servers={"chat": {"command": "chat"}})
    assert "You do not have these tools: playwright, chat." in result.prompt


@pytest.mark.parametrize("odd", ["text", ["a", {"b": "c"}], {"allowed": {"a": ["b"]}}])
def test_values_of_the_wrong_shape_allow_nothing(convert, odd):
    outputs = {"add-labels": odd, "jobs": odd}
    keys = convert(tools=odd, network=odd, steps=odd, engine=odd, safe_outputs=outputs).keys
    assert (keys["permissions"], keys["network"]) == ("read-only", ["api.github.com"])
    assert not keys.keys() & {"actions", "setup"}
