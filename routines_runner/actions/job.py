"""One request as it is about to be done: the terms that hold now, and its text as it may leave."""

import os

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.grants import excess
from routines_runner.errors import RoutinesError
from routines_runner.models.actions import ActionRequest, Send
from routines_runner.models.errands import ActionTerms
from routines_runner.models.records import Message
from routines_runner.models.runs import Run
from routines_runner.repo.environment import git_variables
from routines_runner.run.secrets import from_keychain
from routines_runner.store.context import Context
from routines_runner.system import keychain, known_secrets
from routines_runner.system.hiding import hidden
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.secrets import describe_unset, read_secrets


class Job(Struct, frozen=True):
    ctx: Context
    run: Run  # that asked
    message: Message
    terms: ActionTerms

    @property
    def request(self) -> ActionRequest:
        return hidden(self.message.action.request)

    @property
    def title(self) -> str:
        return leaving(self.request.heading, Audience.PLAIN)

    @property
    def text(self) -> str:
        return leaving(self.message.body, Audience.MARKDOWN)

    def environment(self) -> dict[str, str]:
        """Return the owner's variables, with the routine's `env` and this action's secrets."""
        ctx = self.ctx
        stored = ctx.store.projects.get(ctx.project.id) or ctx.project
        path = git_variables(replace(ctx.project, search_path=stored.search_path))["PATH"]
        own = {name: value for name, value in os.environ.items() if not name.startswith("ROUTINE_")}
        return own | {"PATH": path} | ctx.settings.env | self.terms.env | self._secrets()

    def _secrets(self) -> dict[str, str]:
        names = self.terms.action.secrets
        if not names:
            return {}
        stored = read_secrets() | keychain.read(from_keychain(None, names))
        known_secrets.learn(stored)
        for name in names:
            if name not in stored:
                raise RoutinesError(describe_unset(name))
        return {name: stored[name] for name in names}


def job_for(ctx: Context, run: Run, message: Message) -> Job:
    """Return the job. Raises if the routine no longer allows it."""
    errand = message.action
    terms = present_terms(ctx, run, message)
    if terms is None:
        raise RoutinesError(f"{run.routine} no longer has the action {errand.request.name}")
    if faults := "; ".join(terms.action.faults(errand.request, message.body, run.item_id)):
        raise RoutinesError(f"{run.routine} does not allow it ({faults})")
    if terms.action.send is Send.REVIEW and not errand.is_accepted:
        raise RoutinesError(f"{run.routine} no longer does that without a person")
    return Job(ctx, run, message, terms)


def present_terms(ctx: Context, run: Run, message: Message) -> ActionTerms | None:
    """Return the terms of the run that asked, or the file's if those are approved.

    None if the file has dropped the action. An edit that nobody has approved can do no more.
    """
    errand = message.action
    routine = ctx.in_checkout(run.request.checkout).library.routine_for(run.trigger, run.routine)
    if routine is None:
        return errand.terms
    action = routine.actions.get(errand.request.name)
    if action is None:
        return None
    switch = ctx.switch(run.routine)
    if switch:
        is_approved = not excess(switch.allowed, routine)
    else:  # a person's run follows the file as it is, unless the run could have written that
        is_approved = errand.terms.action.runs_the_projects_files
    if is_approved and type(action) is type(errand.terms.action):
        return ActionTerms(action, routine.env)
    return errand.terms
