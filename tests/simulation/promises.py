"""The promises that hold after every step. `settling.py` has those that hold in the end."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from tests.simulation import action_promises
from tests.simulation.specs import GATE_LINES

_CLAIM_LASTS = timedelta(minutes=30)  # at least, as that is the default `timeout`
_AFTER_A_CONFLICT = ("/left-out", "/unfinished")
_KEPT_AT = re.compile(r"refs/routine-runs/[\w/+-]+|\b[0-9a-f]{40}\b")


def by_the_owner(step):
    """Mark a step in which the owner changes their own checkout or branches."""
    step.is_by_the_owner = True
    return step


@dataclass
class Memory:
    """What has happened that excuses something, or that calls for something."""

    killed: set = field(default_factory=set)  # runs
    cancelled: set = field(default_factory=set)  # runs
    out_of_touch: set = field(default_factory=set)  # runs that went on without the remote
    on_a_full_disk: set = field(default_factory=set)  # runs
    outlasted: set = field(default_factory=set)  # runs of which the team heard too late
    untold: dict = field(default_factory=dict)  # those that it has yet to hear of, and since when
    asked_again: dict = field(default_factory=dict)  # letters with items, and how many jobs had run
    verdicts_sought: set = field(default_factory=set)  # proposals
    disabled: set = field(default_factory=set)  # clones with letters
    accepted: set = field(default_factory=set)  # tokens
    rejected: set = field(default_factory=set)  # tokens
    fired_elsewhere: list = field(default_factory=list)  # see `_note_event_for_the_team`
    clock_was_set: bool = False
    a_sender_died: bool = False

    def note_advance(self, clone, run):
        self.untold.setdefault((clone.name, run.id), run.started_at)
        if not clone.is_online or clone.world.loses_answers or not clone.has_on(run.routine[0]):
            self.out_of_touch.add(run.id)
        if clone.disk_is_full:
            self.on_a_full_disk.add(run.id)


class Before:
    """What the acting clone had before a step."""

    def __init__(self, world, clone):
        self.clone = clone
        self.remote_refs = world.remote_refs
        self.job_count = len(world.jobs)
        self.deeds = world.deeds
        if clone:
            self.state = dict(vars(clone))

    def __getattr__(self, name):
        return self.state[name]


def check(world, before, step):
    _note_what_the_team_has_not_heard(world, before, step)
    clone = before.clone
    if clone is None:
        return
    new_jobs = world.jobs[before.job_count :]
    ended = [
        run
        for run in clone.runs.values()
        if run.ended and not (run.id in before.runs and before.runs[run.id].ended)
    ]
    for job in new_jobs:
        nothing_is_done_twice(world, job)
        a_job_gets_its_input_whole(world, job)
        nothing_superseded_is_built(clone, job)
    for run in ended:
        the_runner_has_no_fault(world, run)
        a_cut_is_told(world, run)
        each_follower_gets_a_run(world, before, run)
    an_item_is_held_only_by_a_run(clone)
    only_its_own_failures_set_an_item_aside(world, clone)
    each_change_is_accounted_for(world, clone)
    no_marker_is_proposed(world, before)
    max_pending_holds(world, before)
    only_a_person_rejects(world, clone)
    no_message_is_sent_twice(world)
    the_books_are_right(world, clone)
    action_promises.check(world, before, ended)
    if not getattr(step, "is_by_the_owner", False):
        the_owners_things_are_left_alone(world, before, new_jobs)
    if step.__name__ == "advance":
        a_try_leaves_no_trace(world, before)


# 1. Nothing is done twice, and nothing vanishes.


def nothing_is_done_twice(world, job):
    work = _work_of(world, job)
    if work is None:
        return
    since = world.memory.asked_again.get((job.letter, job.item), 0)
    for earlier in world.jobs[since : world.jobs.index(job)]:
        if _work_of(world, earlier) != work or _may_be_repeated(world, earlier, job):
            continue
        is_its_retry = earlier.run == job.run
        is_open_again = job.item or is_its_retry
        assert earlier.ending == "fail" and is_open_again, f"done twice: {earlier} and {job}"


def _work_of(world, job):
    """Return what names a job's due time, event or item. None if a person gave it its work."""
    if job.trigger in ("try", "reply"):
        return None
    whose = "team" if world.specs[job.letter].shared else job.clone
    if job.item:
        return whose, job.letter, "item", job.item
    if job.trigger == "schedule":
        return whose, job.letter, "due", job.due_at
    return whose, job.letter, "event", world.clones[job.clone].runs[job.run].occurrence


def _may_be_repeated(world, earlier, job):
    memory = world.memory
    run = world.clones[earlier.clone].runs[earlier.run]
    if run.id in memory.killed and run.reason == "interrupted":
        return True
    if run.id in memory.cancelled and run.status == "cancelled":
        return True
    if run.reason in ("machine", "budget") or (
        run.id == job.run and run.id in memory.on_a_full_disk
    ):
        return True  # it was stopped, and has said so
    if not world.specs[job.letter].shared:
        return False
    by_hand = [each for each in (earlier, job) if each.trigger == "manual"]
    if any(each.run in memory.out_of_touch for each in by_hand):
        return True
    return bool(job.item) and run.id in memory.outlasted


def _note_what_the_team_has_not_heard(world, before, step):
    """To a team, a member who is silent for longer than its claim lasts has died."""
    memory = world.memory
    for (name, run_id), since in list(memory.untold.items()):
        clone = world.clones[name]
        run = clone.runs.get(run_id)
        if abs(world.now - since) > _CLAIM_LASTS:
            memory.outlasted.add(run_id)
        is_attended = any(supervisor.run.id == run_id for supervisor in clone.supervisors)
        could_tell = clone.is_online and not clone.disk_is_full and run_id not in memory.killed
        is_told = run is None or (run.ended and not is_attended and could_tell)
        was_hindered = run_id in memory.out_of_touch | memory.on_a_full_disk
        if (is_told and not was_hindered) or (before.clone is clone and _tells(before, step, run)):
            del memory.untold[name, run_id]


def _tells(before, step, run):
    """Whether the step was a turn of the daemon's, which could share an earlier ending."""
    clone = before.clone
    letter = run.routine[0] if run else None
    is_a_member = clone.has_on(letter) and clone.names[letter] == clone.world.specs[letter].name
    is_a_turn = step.__name__ in ("take_turn", "next_hour", "do_chores")
    has_ended = run and run.id in before.runs and before.runs[run.id].ended
    return is_a_member and is_a_turn and has_ended and clone.is_online and not clone.disk_is_full


def each_follower_gets_a_run(world, before, run):
    if run.is_try or run.thread or run.asking or run.elsewhere:
        return
    if run.status not in ("succeeded", "failed"):
        return
    clone = before.clone
    for spec in world.specs.values():
        if spec.after != run.routine[0] or spec.on not in (run.status, "finished"):
            continue
        switch = before.switches.get(spec.letter)
        if switch and switch.enabled and clone.has_on(spec.letter):
            if switch.armed.after[0].routine == run.routine:  # or a rename is half done
                assert followers_of(clone, run.id, spec.letter), f"a follower was dropped: {run}"
        elif spec.shared and world.specs[spec.after].shared:
            _note_event_for_the_team(world, clone, run, spec)


def _note_event_for_the_team(world, clone, run, follower):
    """Note a run on a machine without the follower, of which a teammate who has it will hear."""
    if not clone.has_on(follower.after) or run.id in world.memory.out_of_touch:
        return
    if not run.attempts:  # it was never claimed, as when its file is invalid
        return
    for other in world.clones.values():
        if other.has_on(follower.letter) and other.has_on(follower.after):
            world.memory.fired_elsewhere.append((other.name, run.id, follower.letter))


def followers_of(clone, run_id, letter):
    own = [run for run in clone.runs.values() if run.routine[0] == letter]
    return [run for run in own if run.occurrence.startswith(run_id)]


def nothing_superseded_is_built(clone, job):
    if job.trigger != "after" or job.item or not job.token.endswith("-1"):
        return
    follower = clone.runs[job.run]
    first = clone.runs.get(follower.occurrence.split()[0])
    for later in clone.runs.values():
        if first and later.thread == first.thread_id and later.commit and later.succeeded:
            came_between = first.finished_at < later.finished_at < follower.started_at
            is_followed = followers_of(clone, later.id, job.letter)
            is_superseded = came_between and is_followed and not clone.world.memory.clock_was_set
            assert not is_superseded, f"it builds on what a reply has replaced: {job}"


def an_item_is_held_only_by_a_run(clone):
    unfinished = {(run.routine, run.item_id) for run in clone.runs.values() if not run.ended}
    for record in clone.items:
        if record.state == "claimed":
            assert (record.routine, record.item) in unfinished, f"an item is stuck: {record}"


def only_its_own_failures_set_an_item_aside(world, clone):
    for record in clone.items:
        if record.state == "aside":
            work = (record.routine[0], record.item, "fail")
            failures = sum((job.letter, job.item, job.ending) == work for job in world.jobs)
            assert failures >= 3, f"set aside for no fault of its own: {record}"


def a_job_gets_its_input_whole(world, job):
    assert not job.broken_gate_lines, f"a gate's output was cut inside a line: {job}"
    if world.tickets.get(job.item) and job.trigger != "reply":
        assert job.item_length == len(world.tickets[job.item]), f"an item was cut: {job}"


def a_cut_is_told(world, run):
    for job in world.jobs:
        if job.run == run.id and 0 < job.gate_lines < GATE_LINES and not run.thread:
            is_told = any("gate" in warning for warning in run.warnings)
            assert is_told or not run.succeeded, f"a cut was not told to the owner: {job}"


def the_runner_has_no_fault(world, run):
    assert "met a fault" not in run.summary, f"the runner met a fault: {run}"
    if run.reason == "interrupted" and not run.elsewhere:
        memory = world.memory
        has_lost_its_claim = run.id in memory.outlasted or "not tried again" in run.summary
        is_shared = world.specs[run.routine[0]].shared
        is_excused = run.id in memory.killed or (is_shared and has_lost_its_claim)
        assert is_excused, f"recorded as a crash, though nothing died: {run}"
    if run.reason == "disabled":
        assert "(moved)" not in run.summary, f"a move dropped a run: {run}"


# 2. Every change is accounted for.


def each_change_is_accounted_for(world, clone):
    memory = world.memory
    memory.accepted |= world.tokens_in(clone.repo, clone.refs["refs/heads/main"])
    if any(each.supervisors for each in world.clones.values()):
        return  # a branch may be on the move
    accounted = memory.accepted | memory.rejected | _proposed(world)
    for job in world.jobs:
        is_in_a_worktree = world.specs[job.letter].deliver and not job.is_try
        if job.clone != clone.name or not (job.changed and is_in_a_worktree):
            continue
        if job.token not in accounted and clone.runs[job.run].ended:
            assert _is_reported_as_kept(world, job), f"a change is lost from sight: {job}"


def _proposed(world):
    tokens = set()
    for clone in world.clones.values():
        for proposal in clone.pending:
            tip = clone.refs.get(f"refs/heads/{proposal.branch}", proposal.commits[-1])
            tokens |= world.tokens_in(clone.repo, tip)
    return tokens


def _is_reported_as_kept(world, job):
    """Whether its own run did not succeed and has it, or some run says where it is."""
    clone = world.clones[job.clone]
    run = clone.runs[job.run]
    attempt = job.token.partition("-")[2]
    saved = clone.refs.get(f"refs/routine-runs/{job.run}/{attempt}")
    is_proposed = run.succeeded and run.reason != "question" and attempt == str(run.attempts)
    if saved and not is_proposed and job.token in world.tokens_in(clone.repo, saved):
        return True
    for each in world.clones.values():
        for other in each.runs.values():
            for place in _KEPT_AT.findall(" ".join([other.summary, *other.warnings])):
                if place.endswith(_AFTER_A_CONFLICT):
                    continue  # a job's own file always merges, so no conflict may take it out
                if place in each.refs and job.token in world.tokens_in(each.repo, each.refs[place]):
                    return True
    kept_folders = (clone.folder / "state/worktrees").glob(f"*/work/{job.token}")
    said = " ".join([run.summary, *run.warnings])
    return any(str(file.parents[1]) in said for file in kept_folders)


def no_marker_is_proposed(world, before):
    clone = before.clone
    for ref, commit in _branches(clone.refs).items():
        if before.refs.get(ref) != commit:
            history = clone.repo.git("log", "--patch", "--cc", commit, "--", "contested.txt")
            assert "<<<<<<<" not in history, f"{ref} has a conflict's markers"


def accept_breaks_no_base(clone, merged):
    world = clone.world
    spec = world.specs[merged.proposal.routine[0]]
    if spec.verify:
        listed = clone.repo.git("ls-tree", "--name-only", merged.commit, "banned/").split()
        banned = {name.removeprefix("banned/") for name in listed}
        assert not banned & world.tokens_in(clone.repo, merged.commit), f"`verify` fails: {merged}"


def max_pending_holds(world, before):
    clone = before.clone
    throughout = {each.id for each in before.proposals if each.state == "pending"}
    for run in clone.runs.values():
        has_begun = run.attempts and not (run.id in before.runs and before.runs[run.id].attempts)
        spec = world.specs[run.routine[0]]
        if not (has_begun and spec.max_pending and spec.for_each) or run.is_try or run.thread:
            continue
        waiting = [p.item for p in clone.pending if p.routine == run.routine and p.id in throughout]
        is_new = run.item_id not in waiting
        assert not is_new or len(waiting) < spec.max_pending, f"it began past `max_pending`: {run}"


def only_a_person_rejects(world, clone):
    for proposal in clone.proposals:
        if proposal.state == "rejected":
            was_sought = proposal.id in world.memory.verdicts_sought
            assert was_sought, f"rejected, though nobody did that: {proposal}"


# 3. No message goes out twice. That each goes out is checked in the end.


def no_message_is_sent_twice(world):
    counts = Counter(post["message"] for path, post in world.posts if path == "/team")
    assert max(counts.values(), default=1) == 1, f"a message was sent twice: {counts}"


# 4. The books equal what was spent.


def the_books_are_right(world, clone):
    if not clone.is_idle:
        return
    booked = clone.ctx.store.database.value("SELECT total(cost_usd) FROM spending")
    jobs = [job for job in world.jobs if job.clone == clone.name]
    spent = sum(job.cost for job in jobs)
    never_reported = sum(job.cost for job in jobs if job.run in world.memory.killed)
    assert spent - never_reported <= booked <= spent, f"the books are wrong: {booked} of {spent}"


# 5. The owner's checkout, stash and branches are their own.


def the_owners_things_are_left_alone(world, before, new_jobs):
    clone = before.clone
    expected = dict(before.files)
    for job in new_jobs:
        if job.changed and not job.is_try and not world.specs[job.letter].deliver:
            name = f"work/{job.token}"
            expected[name] = clone.files.get(name)
    assert clone.files == expected, "the owner's checkout has changed"
    assert _owners_refs(clone.refs) == _owners_refs(before.refs), (
        "the owner's branches have changed"
    )
    main = "refs/heads/main"
    assert world.remote_refs[main] == before.remote_refs[main], "the remote's base has changed"


def _owners_refs(refs):
    return {ref: refs[ref] for ref in ("refs/heads/main", "refs/heads/mine", "refs/stash")}


# 6. A try changes nothing but the books.


def a_try_leaves_no_trace(world, before):
    clone = before.clone
    if not clone.advanced.is_try:
        return
    for part in ("items", "proposals", "switches", "messages", "debts", "listing_points"):
        assert getattr(clone, part) == getattr(before, part), f"a try has changed the {part}"
    assert _real(clone.runs) == _real(before.runs), "a try has changed the history"
    assert _branches(clone.refs) == _branches(before.refs), "a try has changed a branch"
    assert world.remote_refs == before.remote_refs, "a try has changed the remote"


def _real(runs):
    return [run for run in runs.values() if not run.is_try]


def _branches(refs):
    return {ref: commit for ref, commit in refs.items() if ref.startswith("refs/heads/")}
