from tests.benchmarks import scale


def test_the_benchmark_times_every_command():
    assert scale.forgotten_commands() == set()
