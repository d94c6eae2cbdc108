"""Cost from tokens, on events in the shapes that the real CLIs give."""

import json
import os
from datetime import timedelta

import pytest

from routines_runner.engines import ENGINES
from routines_runner.engines.prices import estimate, price, priced
from routines_runner.models.plan import Response
from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.claim import plan_for
from routines_runner.scheduling.queue import new_run
from routines_runner.settings import Price
from routines_runner.system import clock
from routines_runner.views.descriptions import about_the_price
from tests.support.world import World, configure

THREAD, LATER = "01a2b613-9055-7732-9a78-fc509fbea46e", "01a2b613-933a-7e20-b721-cf12541ab5db"


@pytest.fixture
def reader_for(repo):
    def reader_for(engine, *events, **keys):
        world = World(repo)
        world.write(engine=engine, **keys)
        ctx = world.ctx
        run = new_run(ctx, "job", Trigger.MANUAL, "", ctx.now, Request())
        plan = plan_for(ctx, run, ctx.library.require("job").valid())
        return tell(ENGINES[engine].reader(plan, repo.root, os.environ), *events)

    return reader_for


def tell(reader, *events):
    entries = [entry for event in events for entry in reader.read(json.dumps(event))]
    assert "out" not in [entry[0] for entry in entries if isinstance(entry, tuple)]
    return reader


def append(file, *records):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as lines:
        lines.writelines(r if isinstance(r, str) else f"{json.dumps(r)}\n" for r in records)


def stamp(seconds=1):
    return (clock.now() + timedelta(seconds=seconds)).isoformat()


def rollout(home, thread=THREAD):
    return home / f".codex/sessions/{clock.now():%Y/%m/%d}/rollout-then-{thread}.jsonl"


def codex_spent(response, output, *, session=THREAD, model="gpt-5", seconds=1):
    usage = {"input_tokens": 0, "output_tokens": output}
    payload = {"session_id": session, "response_id": response, "model": model, "usage": usage}
    return {"type": "token_usage_record", "timestamp": stamp(seconds), "payload": payload}


@pytest.fixture
def codex_reader(reader_for):
    started = {"type": "thread.started", "thread_id": THREAD}
    return lambda **keys: reader_for("codex", started, **keys)


@pytest.mark.parametrize(
    ("response", "dollars"),
    [
        (Response("gpt-5", 1_000_000, 100_000), 2.25),
        (Response("gpt-5", 1_000_000, cache_read=1_000_000), 0.125),
        (Response("anthropic/claude-sonnet-4-5", 100_000, cache_write=100_000), 0.375),
        (Response("gemini-3.1-pro-preview", 150_000), 0.3),
        (Response("gemini-3.1-pro-preview", 400_000), 1.6),  # a long prompt costs twice as much
        (Response("gpt-5-homemade", 1000), None),
        (Response("ollama/gpt-5", 1000), None),
        (Response("", 1000), None),
    ],
)
def test_tokens_have_their_list_price(response, dollars):
    assert price(response) == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("model", "like"),
    [
        ("gpt-99", "gpt-5.5"),
        ("gemini-99-flash", "gemini-3-flash-preview"),
        ("us.anthropic.claude-sonnet-99-v1:0", "claude-sonnet-4-5"),
        ("my-gateway/gpt-99", "gpt-5.5"),
        ("gemini-flash-newest", "gemini-3-flash-preview"),
    ],
)
def test_a_model_that_is_newer_than_the_list_costs_what_its_family_does(model, like):
    assert estimate(Response(model, 1000, 1000)) == price(Response(like, 1000, 1000))


def test_codex_counts_its_subagents_but_no_other_session_and_no_earlier_run(codex_reader, home):
    reader = codex_reader()
    append(rollout(home), codex_spent("old", 1, seconds=-60), "{]\n", codex_spent("a", 10))
    append(rollout(home, LATER), codex_spent("b", 100), codex_spent("c", 1000, session=LATER))
    reader.read_session()
    assert (reader.usage.tokens, reader.usage.model) == (110, "gpt-5")


def test_a_record_counts_once_it_is_whole_and_then_reaches_the_budget(codex_reader, home):
    reader, line = codex_reader(budget=1), json.dumps(codex_spent("b", 50_000))
    append(rollout(home), codex_spent("a", 60_000), line[:40])
    reader.read_session()
    assert (priced(reader.usage).cost_usd, reader.fatal) == (0.6, None)
    append(rollout(home), f"{line[40:]}\n")
    reader.read_session()
    assert (priced(reader.usage).cost_usd, reader.fatal.reason) == (1.1, "cap")


def test_a_link_or_a_pipe_among_the_sessions_is_not_read(codex_reader, home):
    reader = codex_reader()
    append(home / "elsewhere", codex_spent("a", 10))
    rollout(home).parent.mkdir(parents=True)
    rollout(home).symlink_to(home / "elsewhere")
    os.mkfifo(rollout(home, LATER))
    reader.read_session()
    assert reader.usage.tokens is None


def test_without_a_session_file_the_final_count_is_priced(codex_reader):
    done = {"type": "turn.completed", "usage": {"input_tokens": 0, "output_tokens": 1000}}
    assert priced(tell(codex_reader(model="gpt-5"), done).usage).cost_usd == 0.01


def test_with_no_budget_an_unknown_models_cost_stays_unknown(codex_reader, home):
    reader = codex_reader()
    append(rollout(home), codex_spent("a", 10**9, model="homemade"))
    reader.read_session()
    assert (priced(reader.usage).cost_usd, reader.fatal) == (None, None)


@pytest.mark.parametrize("key", ["budget", "daily_budget"])
def test_under_a_budget_an_unknown_model_is_stopped_at_its_first_response(codex_reader, home, key):
    reader = codex_reader(**{key: 1})
    append(rollout(home), codex_spent("a", 10, model="homemade"))
    reader.read_session()
    assert reader.fatal.reason == "unpriced" and "homemade" in reader.fatal.message


def test_a_price_in_the_config_counts_towards_the_budget(codex_reader, home):
    configure("[prices]\nhomemade = { input = 1, output = 4 }")
    reader = codex_reader(budget=1)
    append(rollout(home), codex_spent("a", 300_000, model="homemade"))
    reader.read_session()
    assert (priced(reader.usage).cost_usd, reader.fatal.reason) == (1.2, "cap")


@pytest.mark.parametrize(("cache_read", "dollars"), [(None, 2), (0.5, 1.25)])
def test_cached_input_costs_as_much_as_any_unless_the_config_says(cache_read, dollars):
    response = Response("homemade", 10**6, cache_read=500_000, rate=Price(2, 8, cache_read))
    assert estimate(response) == dollars


@pytest.mark.parametrize(
    ("provider", "cost", "reason"),
    [("opencode", 0, None), ("ollama", 0, None), ("gateway", None, "unpriced")],
)
def test_the_model_that_opencode_picks_is_priced_even_if_it_says_so_late(
    reader_for, provider, cost, reason
):
    tokens = {"input": 9, "output": 9, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    part = {"id": "a", "reason": "stop", "tokens": tokens, "cost": 0}
    step = {"type": "step_finish", "sessionID": "s", "part": part}
    reader = reader_for("opencode", step, budget=1)
    reader.read_stderr(
        f"timestamp=now level=INFO run=1 message=stream providerID={provider} modelID=big "
        "session.id=s small=false agent=routine-1 mode=primary\n"
    )
    reader.read_session()
    assert (priced(reader.usage).cost_usd, reader.fatal and reader.fatal.reason) == (cost, reason)


def test_gemini_counts_each_response_once_and_adds_what_only_its_result_has(reader_for, home):
    def message(name):
        tokens = {"input": 150_000, "output": 400, "thoughts": 600, "total": 151_000}
        return {
            "id": name,
            "timestamp": stamp(),
            "model": "gemini-3.1-pro-preview",
            "tokens": tokens,
        }

    reader = reader_for("gemini", {"type": "init", "session_id": THREAD, "model": "auto"})
    chats = home / ".gemini/tmp/project/chats"
    append(chats / f"session-then-{THREAD[:8]}.jsonl", message("a"), {"$set": {}}, message("a"))
    append(chats / THREAD / "subagent.jsonl", message("b"))
    models = {
        "gemini-3.1-pro-preview": {"input_tokens": 300_000, "total_tokens": 302_000, "cached": 0},
        "gemini-2.5-flash-lite": {"input_tokens": 10_000, "total_tokens": 10_000, "cached": 0},
    }
    tell(reader, {"type": "result", "status": "success", "stats": {"models": models}})
    assert reader.usage.tokens == 312_000
    assert priced(reader.usage).cost_usd == pytest.approx(2 * (0.3 + 0.012) + 0.001)


def test_claude_codes_own_figure_replaces_the_estimate(reader_for):
    usage = {"input_tokens": 0, "output_tokens": 1000}
    message = {"id": "a", "model": "claude-sonnet-4-5", "content": [], "usage": usage}
    reader = reader_for("claude", *[{"type": "assistant", "message": message}] * 2, budget=0.01)
    assert (priced(reader.usage).cost_usd, priced(reader.usage).estimated) == (0.015, True)
    tell(reader, {"type": "result", "total_cost_usd": 0.02})
    assert (priced(reader.usage).cost_usd, priced(reader.usage).estimated) == (0.02, False)
    assert reader.fatal is None  # it keeps to its budget by itself


@pytest.mark.parametrize(("own", "expected"), [(0.5, (0.5, False)), (0, (0.01, True))])
def test_opencode_gets_an_estimate_only_where_it_has_no_price(reader_for, own, expected):
    tokens = {"input": 0, "output": 400, "reasoning": 600, "cache": {"read": 0, "write": 0}}
    part = {"id": "a", "reason": "stop", "tokens": tokens, "cost": own}
    step = {"type": "step_finish", "sessionID": "s", "part": part}
    usage = priced(reader_for("opencode", step, model="openai/gpt-5").usage)
    assert (usage.cost_usd, usage.estimated) == expected


@pytest.mark.parametrize(("keys", "rule"), [({}, None), ({"budget": 1}, "deny")])
def test_under_a_budget_opencode_has_no_subagents(reader_for, repo, keys, rule):
    plan = reader_for("opencode", permissions="full", **keys).plan
    [config] = ENGINES["opencode"].invocation(plan, repo.root).env.values()
    [agent] = json.loads(config)["agent"].values()
    assert agent["permission"].get("task") == rule


@pytest.mark.parametrize(
    ("name", "model", "sentence"),
    [
        ("claude", "sonnet", ""),
        ("codex", "gpt-5", "Its cost is estimated from tokens, at list prices."),
        (
            "gemini",
            "flash",
            "Under its budget, it runs only if gemini picks a model with a known price.",
        ),
        ("opencode", "a/b", "Under its budget, it runs only if opencode has a price for a/b."),
    ],
)
def test_what_is_said_about_a_budget(reader_for, name, model, sentence):
    plan = reader_for(name, model=model, budget=1).plan
    assert about_the_price(plan.routine, plan.settings) == sentence


def test_enable_says_that_a_budget_needs_a_price(repo, crank):
    output = crank.enable("job", "Hi.", engine="codex", model="homemade", budget=1, frequency="1h")
    assert "No budget can count homemade" in output.out


def test_an_estimate_is_marked_wherever_it_is_shown(repo):
    world = World(repo, now=clock.now() - timedelta(hours=1))
    world.arm(engine="codex", daily_budget=1)
    world.run_once(cost=1.5, estimated=True)

    for command in ("history", "stats"):
        assert repo.json(command)[0]["cost_estimated"] is True
        assert "~$1.50" in repo.routines(command).out
    assert "It has spent ~$1.50 today" in repo.trigger("job")["summary"]
