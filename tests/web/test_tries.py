import re

from routines_runner.web.site import routine_url, run_url
from tests.support.waiting import eventually


def test_charts_mark_each_edit_and_a_try_is_in_none_and_takes_no_reply(user, world, repo):
    for command in ("echo one", None, "echo two"):
        if command:
            repo.routine("job", command=command)
        last = repo.trigger("job")
    [tried] = repo.json("try", "job", "--last", 1)
    page = user.get(routine_url(world.project.id, "job")).text
    [mark] = map(float, re.findall(r'<line class="edit" x1="([\d.]+)%"', page))
    _, second, third = map(float, re.findall(r'<rect class="succeeded" x="([\d.]+)%"', page))
    assert second < mark < third

    page = user.get(run_url(tried["now"]["id"])).text
    assert f'like <a href="{run_url(last["id"])}">' in page
    assert "Your reply" not in page and "Your reply" in user.get(run_url(last["id"])).text


def test_the_editors_try_can_pass_over_the_gate_and_be_sandboxed(user, world):
    def tried(**boxes):
        draft = {"name": "job", "text": "---\ncommand: 'true'\ngate: 'false'\n---\n"}
        id = user.post(f"/projects/{world.project.id}/try", draft | boxes).json["run"]
        return eventually(lambda: (run := world.store.runs.get(id)).ended and run)

    assert (tried().status, tried(force=True).status) == ("skipped", "succeeded")
    assert tried(sandbox=True).request.trial.routine.sandbox
