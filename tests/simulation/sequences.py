"""Steps that belong together, and that chance would seldom put in a row. Each one is checked."""

from tests.simulation import events


def is_a_sequence(step):
    return step.__module__ == __name__


def work_through_the_night(world, name, hours, ending):
    """Let one machine see that many due times through, with nothing else happening."""
    clone = world.clones[name]
    for _ in range(hours):
        world.do(events.next_hour, name)
        for _ in range(4):  # items and followers
            if clone.supervisors:
                world.do(events.advance, name, ending)
                world.do(events.take_turn, name)


def fill_the_disk_during_a_run(world, name, ending, stop):
    clone = world.clones[name]
    supervisor = clone.supervisors[0]
    world.do(events.advance, name, ending, "own", stop)
    world.do(events.set_disk_full, name, True)
    if not supervisor.is_over:
        world.do(events.advance, name)
