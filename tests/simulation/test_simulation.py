"""People, machines and faults take turns, in an order that Hypothesis chooses."""

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.simulation import specs, steps
from tests.simulation.settling import settle

_STEPS = 70  # in each world, before it settles


class Simulation(RuleBasedStateMachine):
    def __init__(self, new_world, worlds):
        super().__init__()
        self._new_world = new_world
        self._worlds = worlds
        self._steps_taken = 0

    @initialize(project=specs.projects())
    def begin(self, project):
        self.world = self._new_world(*project)
        self._worlds.append(self.world)

    # One rule takes every step, since Hypothesis would give a rare fault as many turns as a daemon.
    @rule(random=st.randoms(use_true_random=True))
    def take_step(self, random):
        possible = list(steps.possible(self.world))
        [(_, step, *choices)] = random.choices(possible, [weight for weight, *_ in possible])
        arguments = [random.choice(each) for each in choices]
        note(f"take(world, {', '.join([step.__name__, *map(repr, arguments)])})")
        steps.take(self.world, step, *arguments)
        self._steps_taken += 1
        if self._steps_taken == _STEPS:
            settle(self.world)


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("--first-seed")
    metafunc.parametrize("number", range(first, first + metafunc.config.getoption("--seeds")))


@pytest.mark.slow
def test_every_piece_of_work_is_accounted_for(new_world, number, pytestconfig):
    phases = [Phase.generate]
    if pytestconfig.getoption("--shrink"):
        phases.append(Phase.shrink)
    worlds = []
    run_state_machine_as_test(
        seed(number)(lambda: Simulation(new_world, worlds)),
        settings=settings(
            max_examples=pytestconfig.getoption("--worlds"),
            stateful_step_count=_STEPS + 1,
            phases=phases,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    steps_taken = sum(world.steps_taken for world in worlds)
    deeds = sum(len(world.deeds) for world in worlds)
    print(f"{steps_taken} steps and {deeds} actions done in {len(worlds)} worlds")
    assert any(world.jobs for world in worlds), "nothing ran, so nothing was shown"
