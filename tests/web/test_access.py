"""Who gets in."""

import os
import re
import signal
import socket
import time
from datetime import timedelta

import pytest

from routines_runner.operations import access
from routines_runner.system import paths
from routines_runner.views import addresses
from tests.support import isolation
from tests.support.waiting import eventually
from tests.support.world import configure
from tests.web.serving import Client, serving

PAGES = ["/", "/week", "/inbox", "/new", "/events", "/runs/x", "/runs/x/log", "/no-such-page"]


def link_in(text):
    return re.search(r"(http://\S+)/login\?token=\S+", text)


def test_nothing_answers_without_a_login(stranger):
    assert {stranger.get(page).status for page in PAGES} == {401}
    assert "routines web" in stranger.get("/").text
    assert stranger.post("/start-daemon", Origin=stranger.address).status == 401
    assert stranger.get("/login?token=guess").status == 401


def test_a_link_gives_a_guarded_cookie_once(stranger):
    link = stranger.link()
    cookie = stranger.get(link).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert stranger.get("/", Cookie=cookie.partition(";")[0]).status == 200
    assert stranger.get(link).status == 401


def test_links_and_sessions_expire_and_are_not_each_other(world):
    def token():
        return access.login_link(world.store, "", world.now).partition("=")[2]

    assert access.log_in(world.store, token(), world.now + timedelta(minutes=61)) is None
    assert not access.is_logged_in(world.store, token(), world.now)
    session = access.log_in(world.store, token(), world.now)
    assert access.is_logged_in(world.store, session, world.now + timedelta(days=29))
    assert not access.is_logged_in(world.store, session, world.now + timedelta(days=31))
    assert session not in repr(world.store.logins.all())


def test_logging_out_ends_every_session(stranger, user):
    assert stranger.logged_in().post("/logout").status == 200
    assert user.get("/").status == 401


def test_only_this_machines_names_are_hosts(user):
    hosts = ["localhost:9", "[::1]", "other.example", "localhost.other.example", "a@localhost", ""]
    statuses = [user.get("/", Host=host, Origin=None).status for host in hosts]
    assert statuses == [200, 200, 400, 400, 400, 400]


def test_on_every_interface_any_address_is_a_host_but_no_other_name():
    with serving(as_host="0.0.0.0") as client:
        hosts = ["192.0.2.1:7683", socket.gethostname(), "other.example"]
        assert [client.get("/", Host=host).status for host in hosts] == [401, 401, 400]


def test_an_action_must_come_from_the_page_itself(user):
    origins = [user.address, "http://other.example", "http://127.0.0.1:1", "null", None]
    statuses = [user.post("/inbox/read", Origin=origin).status for origin in origins]
    assert statuses == [200, 403, 403, 403, 403]
    assert user.get("/inbox/read").status == 405


def test_every_answer_has_the_policy(stranger, user):
    for reply in (user.get("/"), stranger.get("/"), stranger.get("/static/app.js")):
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_only_the_triggers_answer_through_a_tunnel(world, user):
    configure('[web]\npublic_url = "https://tunnel.example"')
    world.arm()
    issued = world.repo.json("token", "create", "job")
    path = issued["url"].removeprefix("https://tunnel.example")
    for tunnel in ({"Host": "tunnel.example"}, {"X_Forwarded_For": "203.0.113.7"}):
        for page in (*PAGES, "/static/app.js", user.link()):
            assert user.get(page, Origin=None, **tunnel).status == 404
        bearer = f"Bearer {issued['token']}"
        assert user.post(path, Origin=None, Authorization=bearer, **tunnel).status == 200
        assert user.post("/v1/github/x", Origin=None, **tunnel).status == 401


def test_a_fire_token_opens_nothing_else(world, stranger, user):
    world.arm()
    token = world.repo.json("token", "create", "job")["token"]
    name = user.headers["Cookie"].partition("=")[0]
    assert stranger.get("/", Authorization=f"Bearer {token}").status == 401
    assert stranger.get("/", Cookie=f"{name}={token}").status == 401
    assert stranger.get(f"/login?token={token}").status == 401


@pytest.mark.parametrize("words", ["web", "token create job", "token create --github"])
def test_a_run_gets_no_way_in(world, words):
    world.write()
    os.environ["ROUTINE_RUN_ID"] = "0123456789"
    assert "only a person" in world.repo.routines(*words.split(), code=2).err


def test_the_command_serves_until_ctrl_c_and_a_second_one_only_logs_in(repo, tmp_path):
    repo.routine("digest", "Sum up.")
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/new && mv {tmp_path}/new {tmp_path}/url')
    browser.chmod(0o755)
    with repo.spawn("web", "--port", "0", env=os.environ | {"BROWSER": str(browser)}) as web:
        try:
            printed = link_in(web.stdout.readline() + web.stdout.readline())
            eventually((tmp_path / "url").exists)
            second = link_in(repo.routines("web", "--no-open").out)
            assert printed[1].startswith("http://127.0.0.1:")
            for link in (printed[0], second[0], (tmp_path / "url").read_text().strip()):
                assert "digest" in Client(printed[1]).logged_in(link).get("/").text
            assert "running at" in repo.routines("web", "--port", 1, code=2).err
        finally:
            web.send_signal(signal.SIGINT)
        assert (web.wait(), web.stderr.read()) == (130, "")


def test_a_port_that_is_taken_is_named(repo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = repo.routines("web", "--port", port, code=1).err
    assert f"port {port}: Address already in use; change --host or --port" in error


def views():
    return {p.pid for p in isolation.descendants() if "routines_runner.web" in p.cmdline()}


def test_the_daemons_view_outlasts_it_to_say_so_and_gives_way_to_the_next_daemons(world, repo):
    configure("[web]\nenabled = true\nport = 0")
    world.arm(command="true")
    link = link_in(repo.routines("web", "--no-open").out)
    user, first = Client(link[1]).logged_in(link[0]), views()
    assert "The daemon is not running" not in user.get("/").text
    assert f"stays at {link[1]}" in repo.routines("daemon", "stop").out
    time.sleep(1.5)  # in which it decides, more than once, whether to stay
    assert "The daemon is not running" in user.get("/").text

    assert user.post("/start-daemon").status == 200
    eventually(lambda: not first & views() and addresses.running_at())
    repo.routines("daemon", "stop")
    configure("[web]\nenabled = false")
    eventually(lambda: addresses.running_at() is None)


def test_the_daemons_view_ends_when_its_state_is_deleted(repo):
    configure("[web]\nenabled = true\nport = 0")
    repo.routines("web", "--no-open")
    [view] = views()  # now, since it is nobody's descendant while the daemon exits
    repo.routines("daemon", "stop")
    assert isolation.is_alive(view)
    for file in paths.state_dir().glob("state.db*"):
        file.unlink()
    eventually(lambda: not isolation.is_alive(view))
