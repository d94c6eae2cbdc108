"""Describe when a routine fires, what it may do and who pays."""

import os
from collections.abc import Iterator

from routines_runner.cadence.words import describe
from routines_runner.engines import ENGINES
from routines_runner.engines.prices import describe_unpriced, has_price, own_rate
from routines_runner.models.actions import Send
from routines_runner.models.project import Project
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Approval, Deliver, Permissions, Routine, Shares, Triggers
from routines_runner.repo.names import proposal_branch
from routines_runner.sandbox import network, tool_settings
from routines_runner.settings import Settings
from routines_runner.system.text import counted, dollars, script_on_one_line
from routines_runner.views.engine_access import find_engine, login_trouble, own_logins

SPEAKERS = {
    Speaker.OWNER: "You",
    Speaker.AGENT: "Relayed by an agent",
    Speaker.PULL_REQUEST: "On the pull request",
}
_LEVELS = {
    Permissions.READ_ONLY: "It may only read",
    Permissions.EDIT: "It may edit files",
    Permissions.FULL: "It may edit files and run any command",
}
_DELIVERY = {
    Deliver.BRANCH: "",
    Deliver.PUSH: ", which is pushed",
    Deliver.PR: ", which is pushed as a pull request",
}


def when(triggers: Triggers) -> str:
    """Say when it fires: its cadence, then its events."""
    parts = list(triggers.events)
    if not (triggers.cadence.on_demand and parts):
        parts.insert(0, describe(triggers.cadence))
    return "; ".join(parts)


def what_it_follows(project: Project, default_branch: str | None) -> str:
    """Say which copy of its file counts. That is not where a run in the checkout works."""
    if default_branch is None:
        return ""
    where = f", in {project.path}" if project.checkout else ""
    return (
        f"Automatic runs read its file from the default branch, {default_branch}{where}. "
        "While that is checked out, uncommitted edits count too."
    )


def powers(project: Project, routine: Routine) -> Iterator[str]:
    yield from _where_it_works(project, routine)
    if routine.allowed_tools:
        yield f"It may also use {', '.join(routine.allowed_tools)}."
    elif routine.permissions is not Permissions.FULL:
        yield ENGINES[routine.engine].about_the_shell
    yield from _sandbox(routine)
    outside = ("gate", "for_each", *(() if routine.sandbox else ("setup", "verify")))
    if steps := [key for key in outside if getattr(routine, key)]:
        yield f"The shell commands in {', '.join(f'`{key}`' for key in steps)} run as you."
    if routine.pull_request.auto_merge:
        yield "GitHub merges its pull request once the required checks and reviews pass."
    if routine.follow_up:
        yield "It comments on its pull request, in your name."
    if routine.secrets:
        yield f"It gets the secrets {', '.join(routine.secrets)}."
    yield from _actions(routine)
    yield from _remote(routine)
    if routine.approval is Approval.REQUIRED:
        yield "Each automatic run waits for your approval in the inbox."


def _where_it_works(project: Project, routine: Routine) -> Iterator[str]:
    what = _LEVELS[routine.permissions]
    if routine.command:
        what = f"It runs `{script_on_one_line(routine.command)}`"
    if not routine.worktree:
        yield f"{what}, in your live checkout."
        yield from _in_the_checkout(project, routine)
    elif routine.permissions is Permissions.READ_ONLY:
        yield f"{what}, in a fresh worktree."
    elif routine.deliver is Deliver.NONE:
        yield f"{what}, in a fresh worktree. It only reports, and its changes are thrown away."
    else:
        branch = proposal_branch(project, routine.name)
        yield f"{what}, in a fresh worktree. Changes wait on {branch}{_DELIVERY[routine.deliver]}."
        if routine.is_agent and not routine.verify:
            yield "It has no `verify`, so nothing tests them first."


def _in_the_checkout(project: Project, routine: Routine) -> Iterator[str]:
    if not (project.git_dir and routine.edits_checkout):
        return
    if routine.is_agent:
        yield (
            "It edits whichever branch is checked out, uncommitted files included. "
            "Rejecting a run puts back what it changed there."
        )
    else:
        yield "It works on whichever branch is checked out."


def _actions(routine: Routine) -> Iterator[str]:
    for action in routine.actions.values():
        what = action.purpose
        if action.secrets:
            what += f" with the secrets {', '.join(action.secrets)}"
        what += f", as you, up to {counted(action.max, 'time')} a run"
        if action.send is Send.AUTO:
            yield f"Without asking you, it may {what}."
        else:
            yield f"It may ask to {what}."


def _remote(routine: Routine) -> Iterator[str]:
    if routine.follow:
        yield "Whoever can push to the remote can change its prompt, with no pull by you."
    if routine.shared:
        yield "It pushes a line for each run, and its notes, guidance and items, for the team."
    if routine.shared is Shares.ANSWERS:
        yield "It also pushes its answers, their costs, and the actions that wait for a person."


def _sandbox(routine: Routine) -> Iterator[str]:
    if options := routine.sandbox:
        hosts = ["its engine"] if routine.is_agent else []
        if routine.network:
            hosts.append(", ".join(routine.network))
        yield f"It runs in a sandbox, and can reach {' and '.join(hosts) or 'no host'}."
        mirrors = map(network.host_of, tool_settings.mirrors(routine.network, os.environ))
        if others := [host for host in mirrors if host not in routine.network]:
            yield f"It can also reach your package mirrors: {', '.join(others)}."
        for verb, given in (("read", options.read), ("write to", options.write)):
            if given:
                yield f"It may also {verb} {', '.join(given)}."
        if options.unix_sockets:
            yield "It may use any Unix socket that it can see."
        if options.system_trust:
            yield "On a Mac it may have the system verify certificates, which can reach any host."
        if options.host_loopback:
            yield "On a Mac it may listen on any port, and reach every server on this machine."
    elif routine.is_agent and routine.permissions is Permissions.FULL:
        yield "It can reach all that you can, keys included; `sandbox: true` would confine it."


def who_pays(
    routine: Routine, settings: Settings, search_path: str, if_not: str = "Runs will fail"
) -> str:
    if routine.runs_on:
        return f"It runs on workers with the label {routine.runs_on}, with their own logins."
    engine = ENGINES[routine.engine]
    found = find_engine(engine.name, settings, search_path, own_logins(routine))
    if found.executable is None:
        return f"{if_not}: {engine.not_found(settings)}."
    if found.login is None:
        return f"{if_not}: the daemon finds no login for {engine.name}; {engine.how_to_log_in}."
    if trouble := login_trouble(routine, settings, search_path):
        return f"{if_not}: {trouble}."
    return f"Paid by {found.login}, {spending_limits(routine)}."


def about_fallback(routine: Routine, settings: Settings, search_path: str) -> Iterator[str]:
    """Describe each fallback. Another engine has its own login, and may have a shell."""
    others = routine.choices[1:]
    if others:
        names = ", then ".join(map(str, others))
        yield f"If {routine.choices[0]} is unavailable, a run takes {names}."
    first_choices = {c.engine: c for c in reversed(others) if c.engine != routine.engine}
    for choice in first_choices.values():
        there = routine.on(choice)
        engine = ENGINES[choice.engine]
        sentences = [who_pays(there, settings, search_path, "It will be passed over")]
        if price := about_the_price(there, settings):
            sentences.append(price)
        if engine.has_shell_below_full and routine.permissions is not Permissions.FULL:
            sentences.append("It has a shell there, which keeps to `permissions`.")
        yield f"{engine.name}: {' '.join(sentences)}"


def about_the_price(routine: Routine, settings: Settings) -> str:
    """Say so if the cost is an estimate, or if it may be unknown, which a budget does not allow."""
    engine = ENGINES[routine.engine]
    model = routine.model or ""
    if engine.keeps_budget or not routine.is_agent:
        return ""
    if model and has_price(model, settings.prices):
        if own_rate(model, settings.prices):
            return "Its cost is estimated from tokens, at your price in config.toml."
        return "" if engine.knows_prices else "Its cost is estimated from tokens, at list prices."
    has_budget = routine.budget or routine.daily_budget or settings.daily_budget
    if engine.surely_has_no_price(routine.model, settings):
        if has_budget:
            return f"Its runs are skipped. {describe_unpriced(model)}"
        return f"The price of {model} is unknown, and so is its cost."
    what = "Under its budget, it runs" if has_budget else "Its cost is known"
    if engine.picks_for(model):
        return f"{what} only if {engine.name} picks a model with a known price."
    return f"{what} only if {engine.name} has a price for {model}."


def spending_limits(routine: Routine) -> str:
    caps = ((routine.budget, "a run"), (routine.daily_budget, "a day"))
    limits = [f"{dollars(amount)} {per}" for amount, per in caps if amount]
    return f"up to {' and '.join(limits)}" if limits else "with no `budget`"
