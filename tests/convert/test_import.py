"""The inputs have the shapes of public files of each format; the words are made up."""

import json
import os
from datetime import UTC, datetime

import pytest

SKILL = "---\nname: briefing\ndescription: Brief me: the short way\n---\n\nSum up the day.\n"
WORKFLOW = """\
---
description: |
  Reports on the week.
on:
  schedule:
    # Not at the weekend
    - cron: "0 9 * * 1-5"
  workflow_dispatch:
    inputs:
      topic: {description: What about, default: bugs}
  issues:
    types: [opened]
  stop-after: +30d # a trial
permissions: read-all
engine:
  id: claude
  model: sonnet
timeout-minutes: 15
safe-outputs:
  create-issue:
---
# Report

Report on ${{ github.event.inputs.topic }} in ${{ github.repository }}.

@include shared/style.md
"""


def code_task(**fields):
    task = {"id": "7a14fa7c", "cron": "*/10 * * * *", "prompt": "Check the deploy, please."}
    return json.dumps({"tasks": [task | {"createdAt": 1775880219539, "createdByPid": 7} | fields]})


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def desktop(home, **settings):
    tasks = json.dumps({"scheduledTasks": [{"id": "briefing", "enabled": True, **settings}]})
    sessions = home / "Library/Application Support/Claude/claude-code-sessions"
    write(sessions / "a/b/scheduled-tasks.json", tasks)
    return write(home / ".claude/scheduled-tasks/briefing/SKILL.md", SKILL)


def imported(repo, *path):
    [result] = repo.json("import", *path)
    return repo.json("show", result["name"]), "\n".join(result["lost"])


def test_the_usual_places_are_imported_once_and_switched_off(repo, home):
    write(home / ".claude/scheduled-tasks/briefing/SKILL.md", SKILL)
    repo.write(".claude/scheduled_tasks.json", code_task(recurring=True))
    repo.write(".github/workflows/report.md", WORKFLOW)
    repo.write(".github/workflows/README.md", "About our workflows.")
    assert "Not carried over: its schedule" in repo.routines("import").out
    assert [(r["name"], r["frequency"], r["state"]) for r in repo.json("list")] == [
        ("briefing", "on-demand", "off"),
        ("check-the-deploy-7a14fa7c", "*/10 * * * *", "off"),
        ("report", "0 9 * * 1-5", "off"),
    ]
    assert {problem["level"] for problem in repo.json("check")} == {"warning"}  # of the sandbox
    edited = repo.write(".claude/routines/briefing.md", "Edited.")
    assert repo.routines("import").out.count("Skipped") == 3
    assert edited.read_text() == "Edited."


def test_a_desktop_task_gets_its_schedule_but_not_its_permissions(repo, home):
    settings = {"cronExpression": "30 7 * * *", "model": "opus", "cwd": str(repo.root / "web")}
    desktop(home, permissionMode="bypassPermissions", **settings)
    routine, lost = imported(repo)
    assert (routine["frequency"], routine["prompt"]) == ("30 7 * * *", "Sum up the day.")
    assert routine["description"] == "Brief me: the short way"
    assert [routine["settings"][k] for k in ("model", "cwd", "permissions")] == [
        "opus",
        "web",
        "edit",
    ]
    assert "its permissions" in lost


def test_a_desktop_task_that_only_plans_may_only_read(repo, home):
    desktop(home, permissionMode="plan")
    assert imported(repo)[0]["settings"]["permissions"] == "read-only"


@pytest.mark.parametrize("key", ["permissionMode: plan", "permisions: read-only"])
def test_a_task_whose_file_forbids_edits_may_only_read(repo, key):
    file = repo.write("look/SKILL.md", f"---\n{key}\n---\nLook.\n")
    assert imported(repo, file)[0]["settings"]["permissions"] == "read-only"


def test_a_task_keeps_the_tools_that_it_forbids(repo):
    file = repo.write("look/SKILL.md", "---\ndisallowed-tools: WebFetch\n---\nLook.\n")
    assert imported(repo, file)[0]["settings"]["disallowed_tools"] == ["WebFetch"]


def test_another_projects_desktop_task_is_imported_only_by_name(repo, home):
    file = desktop(home, cwd="/somewhere/else")
    assert "belongs to /somewhere/else" in repo.routines("import").out
    assert "its folder" in imported(repo, file.parent)[1]


def test_a_task_that_does_not_recur_runs_once_or_has_passed(repo):
    made = datetime(2090, 1, 1, tzinfo=UTC).timestamp() * 1000
    coming = repo.write("coming.json", code_task(cron="30 14 28 2 *", createdAt=made))
    assert imported(repo, coming)[0]["frequency"] == "once:2090-02-28T14:30:00+00:00"
    routine, lost = imported(repo, repo.write("past.json", code_task(id="b", createdAt=10**12)))
    assert routine["frequency"] == "on-demand" and "has passed" in lost


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_an_agentic_workflow_keeps_its_prompt_and_lists_the_rest(repo, saved):
    repo.write("report.md", saved(WORKFLOW))
    routine, lost = imported(repo, "report.md")
    settings = routine["settings"]
    assert (routine["description"], routine["timezone"]) == ("Reports on the week.", "UTC")
    assert (settings["permissions"], settings["model"]) == ("read-only", "sonnet")
    assert (settings["timeout"], settings["inputs"]) == (900, {"topic": "bugs"})
    assert "Report on {{ inputs.topic }} in ${{ github.repository }}." in routine["prompt"]
    for part in ("issues", "stop-after", "`permissions`", "github.repository", "shared/style.md"):
        assert part in lost


@pytest.mark.parametrize(
    ("on", "frequency", "zone"),
    [
        ("daily", "daily:09:00", "UTC"),
        ("{schedule: daily on weekdays}", "weekdays:09:00", "UTC"),
        ("{schedule: daily around 3pm utc+9}", "daily:15:00", "Etc/GMT-9"),
        ("{schedule: daily around 3pm utc+09:00}", "daily:15:00", "Etc/GMT-9"),
        (
            "{schedule: daily between 9am utc-5 and 5pm utc-5 on weekdays}",
            "weekdays:09:00",
            "Etc/GMT+5",
        ),
        ("{schedule: weekly on friday around noon}", "weekly:fri:12:00", "UTC"),
        ("{schedule: every 2h on weekdays}", "0 */2 * * 1-5", "UTC"),
        ("{schedule: every 10 minutes}", "every 10 minutes", "UTC"),
        ("{schedule: bi-weekly}", "14d", "UTC"),
        ("{schedule: [{cron: 30 9 * * 1, timezone: Asia/Tokyo}]}", "30 9 * * 1", "Asia/Tokyo"),
        ("{schedule: [{cron: daily}, {cron: 0 0 15 * *}]}", "daily:09:00, 0 0 15 * *", "UTC"),
    ],
)
def test_githubs_schedules_are_translated(repo, on, frequency, zone):
    routine, _ = imported(repo, repo.write("x.md", f"---\non: {on}\n---\nGo."))
    assert (routine["frequency"], routine["timezone"]) == (frequency, zone)


@pytest.mark.parametrize("on", ["push", "[push, issues]", "{schedule: every 2mo}"])
def test_a_trigger_that_has_no_match_is_listed_and_not_guessed(repo, on):
    routine, lost = imported(repo, repo.write("x.md", f"---\non: {on}\n---\nGo."))
    assert routine["frequency"] == "on-demand"
    assert "push" in lost or "`frequency`: 'every 2mo'" in lost


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scheduled_tasks.json", "{", "is not Claude Code's"),
        ("scheduled_tasks.json", '{"x":' + "[" * 100_000, "is not Claude Code's"),
        ("scheduled_tasks.json", code_task(prompt=" "), "there is no prompt"),
        ("a/SKILL.md", b"caf\xe9", "not UTF-8"),
        ("a/SKILL.md", "x" * 1_000_001, "1 MB"),
        ("a.md", "---\non: daily\nGo.", "not closed"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_reported_and_the_others_are_imported(repo, name, content, message):
    repo.write(f"tasks/{name}", content)
    repo.write("tasks/good/SKILL.md", SKILL)
    assert message in repo.routines("import", "tasks", code=1).err
    assert [routine["name"] for routine in repo.json("list")] == ["good"]


def test_a_path_without_tasks_is_an_error(repo):
    assert "holds no task" in repo.routines("import", "README.md", code=2).err
    assert "there is no" in repo.routines("import", "missing", code=2).err


@pytest.mark.linux("a name that is not UTF-8")
def test_a_task_is_named_after_its_real_folder_or_the_readable_part_of_its_file(repo):
    repo.write("briefing/SKILL.md", SKILL)
    repo.write("briefing/data/x", "")
    repo.write(os.fsdecode(b"flows/caf\xe9.md"), WORKFLOW)
    assert imported(repo, "briefing/data/..")[0]["name"] == "briefing"
    assert imported(repo, "flows")[0]["name"] == "caf"


@pytest.mark.parametrize("zone", ["utc+5:30", "utc+" + "9" * 5000], ids=["half", "huge"])
def test_an_offset_that_has_no_zone_here_is_listed_once(repo, zone):
    file = repo.write("x.md", f"---\non: daily around 3pm {zone}\n---\nGo.")
    routine, lost = imported(repo, file)
    assert routine["frequency"] == "on-demand"
    assert lost.startswith("`frequency`") and "\n" not in lost


def test_an_empty_on_loses_nothing(repo):
    assert imported(repo, repo.write("x.md", "---\non:\n---\nGo."))[1] == ""
