"""Steps that belong together, and that chance would seldom put in a row. Each one is checked."""

from tests.simulation import events, people
from tests.simulation.supervisors import Stop


def is_a_sequence(step):
    return step.__module__ == __name__


def work_through_the_night(world, name, hours, ending, request="ask mail x"):
    """Let one machine see that many due times through, with nothing else happening."""
    clone = world.clones[name]
    for _ in range(hours):
        world.do(events.next_hour, name)
        for _ in range(4):  # items and followers
            if clone.supervisors:
                world.do(events.advance, name, ending, "own", None, 0, request)
                world.do(events.take_turn, name)


def fill_the_disk_during_a_run(world, name, ending, stop):
    clone = world.clones[name]
    supervisor = clone.supervisors[0]
    world.do(events.advance, name, ending, "own", stop)
    world.do(events.set_disk_full, name, True)
    if not supervisor.is_over:
        world.do(events.advance, name)


def look_during_an_outage(world, name):
    world.do(events.set_online, name, False)
    world.do(people.look_at, name, ("inbox",))


def linger_after_the_record(world, name):
    """Keep a supervisor from clearing up once it has recorded its ending."""
    world.do(events.advance, name, "succeed", "own", Stop(0, from_record=True))
    world.do(events.wait, 10)
    world.do(events.take_turn, name)


def rename_and_carry_on(world, name, letter):
    world.do(people.edit_file, name, letter, "name")
    world.do(people.rename, name, letter)
    world.do(people.enable, name, letter)
    work_through_the_night(world, name, 1, "succeed")


def die_on_the_second_try(world, name, request, moment):
    """Have a mail put off, and kill the daemon while it tries that again."""
    world.do(events.set_mail_fault, "busy")
    work_through_the_night(world, name, 1, "succeed", request)
    world.do(events.set_mail_fault, "")
    world.do(events.wait, 10)
    world.do(events.die_while_sending, name, moment)
