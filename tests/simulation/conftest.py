import gc
import importlib
import itertools
import pkgutil
from functools import cache

import apprise
import pytest

import routines_runner
from routines_runner.engines.prices import load_prices
from tests.simulation import machine
from tests.simulation.world import World


@cache
def _load_libraries():
    """Load once what each forked supervisor would otherwise load for itself."""
    for package in ("supervisor", "run", "repo", "system", "sandbox", "proposals", "team"):
        folder = f"{routines_runner.__path__[0]}/{package}"
        for module in pkgutil.walk_packages([folder], f"routines_runner.{package}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    load_prices()
    apprise.Apprise().add("json://127.0.0.1")
    gc.freeze()


@pytest.fixture
def new_world(tmp_path, monkeypatch):
    """Makes a world, and closes the one before."""
    _load_libraries()
    machine.install(monkeypatch)
    numbers = itertools.count()
    worlds = []

    def make(specs, enabled):
        if worlds:
            worlds[0].close()
            worlds.pop().remove()
        worlds.append(World(tmp_path / f"world-{next(numbers)}", specs, enabled))
        return worlds[0]

    yield make
    for world in worlds:
        world.close()
