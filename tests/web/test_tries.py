import re

from routines_runner.web.site import routine_url, run_url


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
