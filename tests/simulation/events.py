"""What happens without anybody's asking: machines at work, time, new work, and faults."""

import json
import os
from datetime import timedelta

from routines_runner.debts import sending
from tests.simulation import machine

_ODD_TICKETS = {"blank id": json.dumps({"id": " "}), "deep": '{"a":' + "[" * 30_000}


def take_turn(clone):
    clone.take_turn()


def die_while_sending(clone, moment):
    def send():
        ctx = clone.ctx
        sending.send_due(ctx.store, ctx.settings, ctx.now)

    clone.world.memory.a_sender_died = True
    machine.until_death(clone.world, moment, send)


def advance(clone, ending="succeed", change="own", stop=None, which=0, request="ask mail x"):
    """Let a supervisor go on. `ending`, `change` and `request` are for a job that begins now."""
    world = clone.world
    supervisor = clone.supervisors[which]
    clone.advanced = supervisor.run
    os.environ["SIM_ENDING"] = ending
    os.environ["SIM_CHANGE"] = change
    os.environ["SIM_REQUEST"] = request
    for each in world.clones.values():
        each.close_state()
    machine.close_connections()
    supervisor.advance(stop, [d for each in world.clones.values() for d in each.descriptors])
    world.memory.note_advance(clone, supervisor.run)
    if not supervisor.is_over:
        return
    clone.supervisors.remove(supervisor)
    if supervisor.was_killed:
        world.memory.killed.add(supervisor.run.id)
    is_excused = clone.disk_is_full and "full" in (supervisor.error or "")
    assert is_excused or not supervisor.error, f"a supervisor crashed: {supervisor.error}"


def wait(world, minutes):
    world.pass_time(timedelta(minutes=minutes))


def next_hour(clone):
    """Wait for the next due time, and let this machine be the first to see it."""
    world = clone.world
    world.pass_time(timedelta(minutes=60 - world.now.minute, seconds=-world.now.second))
    clone.take_turn()


def set_clock(world, hours):
    """Move the wall clock, while no time passes."""
    machine.conditions.now += timedelta(hours=hours)
    world.memory.clock_was_set = True
    for clone in world.clones.values():
        clone.has_noticed_the_clock = False


def open_tickets(world, count):
    for _ in range(count):
        world.add_ticket()


def open_odd_ticket(world, kind):
    world.add_ticket(_ODD_TICKETS[kind])


def close_odd_tickets(world):
    for id, line in world.tickets.items():
        if line in _ODD_TICKETS.values():
            world.tickets[id] = None
    world.write_tickets()


def has_odd_tickets(world):
    return any(line in _ODD_TICKETS.values() for line in world.tickets.values())


def set_gate(world, is_open):
    _set_file(world.folder / "no-work", not is_open)


def set_online(clone, is_online):
    if is_online:
        clone.go_online()
    else:
        clone.go_offline()


def set_disk_full(clone, is_full):
    clone.disk_is_full = is_full


def set_broken(clone, is_broken):
    _set_file(clone.folder / "broken", is_broken)


def set_answers_lost(world, are_lost):
    world.lose_answers(are_lost)


def set_chat_down(world, is_down):
    world.chat.status = 503 if is_down else 200


def set_mail_fault(world, fault):
    """Give `send.sh` one of its faults, or with "" none."""
    (world.folder / "mail-fault").write_text(f"{fault}\n")
    world.mail_fault = fault


def _set_file(file, exists):
    if exists:
        file.touch()
    else:
        file.unlink(missing_ok=True)
