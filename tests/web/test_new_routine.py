"""Which project a new routine goes to."""

import re

from tests.support.repo import Repo
from tests.support.world import World


def test_a_new_routine_goes_to_the_project_that_the_person_is_in(
    world, user, tmp_path, monkeypatch
):
    def preselected(url):
        return re.findall(r'title="[^"]*" selected>([^<]*)', user.get(url).text)

    assert preselected("/new") == ["project"]
    other = World(Repo.create(tmp_path / "work/project"))
    assert preselected("/new") == []
    monkeypatch.setattr("routines_runner.web.server.find_running", lambda *_: user.address)
    other.repo.routines("web", "--no-open")
    assert preselected("/new") == ["work/project"]
    filtered = user.get(f"/?project={world.project.id}").text
    link = re.search(r'href="([^"]*)">Write the first one', filtered)[1]
    assert preselected(link) == [f"{tmp_path.name}/project"]


def test_the_starter_extends_the_projects_base_once_there_is_one(world, user):
    assert "extends: _project" not in user.get("/new").text
    world.repo.routines("init")
    assert "extends: _project" in user.get("/new").text
