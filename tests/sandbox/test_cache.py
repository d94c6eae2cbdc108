"""Which runs share a cache, and which may write in it."""

import shutil

import pytest
from msgspec.structs import replace

from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Start
from routines_runner.sandbox import cache
from tests.catalog import projects
from tests.catalog.registries import Registries
from tests.engines.helpers import shown
from tests.support.repo import log_of
from tests.support.world import World

pytestmark = pytest.mark.slow

BASE = Start("main", "a")


@pytest.fixture
def plan(repo):
    """A scheduled run's plan, on the untouched base."""
    world = World(repo)
    world.arm(worktree=True, sandbox=True, setup="npm ci")
    world.advance(hours=1)
    return replace(world.store.plans.get(world.launched[0].id), start=BASE)


def with_keys(plan, **keys):
    return replace(plan, routine=replace(plan.routine, **keys))


def with_run(plan, **fields):
    return replace(plan, run=replace(plan.run, **fields))


def test_routines_share_a_cache_only_if_their_setup_can_do_the_same(plan):
    assert cache.of(with_keys(plan, name="other", verify="x", budget=1)) == cache.of(plan)
    for keys in ({"setup": "x"}, {"base": "x"}, {"secrets": ("X",)}, {"env": {"X": "x"}}):
        assert cache.of(with_keys(plan, **keys)).name != cache.of(plan).name, keys


def test_setup_on_unreviewed_code_gets_the_downloads_but_adds_none(plan):
    for other in (
        replace(plan, start=replace(BASE, carried="b")),
        replace(plan, start=replace(BASE, unfinished="b")),
        replace(plan, is_disposable=True),
        with_run(plan, trigger=Trigger.GITHUB, request=Request(start_commit="b")),
    ):
        assert cache.of(other) == cache.Cache(cache.of(plan).name)


@pytest.mark.parametrize("setup", ["npm ci", None])
def test_a_run_with_a_strangers_text_does_not_fill_a_scheduled_runs_cache(plan, setup):
    scheduled = with_keys(plan, setup=setup)
    fired = with_run(scheduled, trigger=Trigger.API, request=Request(payload="Hello"))
    assert cache.of(fired).name != cache.of(scheduled).name


def test_only_what_setup_puts_in_the_cache_reaches_another_run(repo, sandbox):
    file = "$XDG_CACHE_HOME/package"
    keys = {"setup": f"cat {file} || echo genuine > {file}; readlink -f {file} > ~/real"}
    first = sandbox(f"cat {file}; echo bad > {file}; echo bad > $(cat ~/real); cat {file}", **keys)
    assert shown(first, "out") == ["genuine", "bad"]
    repo.routine("other", command="true", sandbox=True, worktree=True, **keys)
    assert shown(repo.trigger("other"), "setup") == ["genuine"]


@pytest.mark.parametrize(
    ("keys", "kept"),
    [({}, "setup"), ({"worktree": False}, "none"), ({"inputs": {"package": "any"}}, "none")],
)
def test_check_verify_keeps_only_what_any_run_would_download(repo, sandbox, keys, kept):
    file = "$XDG_CACHE_HOME/package"
    setup = f"cat {file} || echo none; echo setup > {file}"
    keys = {"worktree": True, "sandbox": True, "verify": f"echo verify > {file}", **keys}
    repo.routine("checked", command="true", setup=setup, **keys)
    repo.routines("check", "--verify", "checked")
    assert kept in shown(sandbox("true", setup=setup), "setup")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("manager", "registry", "setup"),
    [
        ("pnpm", "registry.npmjs.org", "pnpm install --frozen-lockfile"),
        ("cargo", "index.crates.io", "cargo fetch --locked"),
        ("go", "proxy.golang.org", "go mod download"),
    ],
)
def test_a_second_run_downloads_nothing(repo, sandbox, home, tmp_path, manager, registry, setup):
    with Registries(tmp_path / "mirror") as mirror:
        mirror.use_as_mirrors(home)
        projects.create(repo, mirror, manager)
        sandbox("true", setup=setup, network=[registry])
        shutil.rmtree(mirror.folder)
        run = sandbox("true", setup=setup, network=[registry])
    assert run["status"] == "succeeded", log_of(run)


@pytest.mark.exhaustive
def test_gos_library_is_compiled_once(repo, sandbox, home, tmp_path):
    with Registries(tmp_path / "mirror") as mirror:
        mirror.use_as_mirrors(home)
        projects.create(repo, mirror, "go")
        repo.routines("init")
        keys = {"extends": "_project", "env": {"GOFLAGS": "-v"}}  # which names what it compiles
        assert "testing" in shown(sandbox("true", **keys), "setup")
        second = sandbox("true", **keys)
    assert second["status"] == "succeeded"
    assert "testing" not in shown(second, "setup") + shown(second, "verify")
