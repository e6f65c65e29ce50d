import sys
from types import SimpleNamespace

import pytest

from limitscan.config.methods import SETTINGS, LimitSettings
from limitscan.methods import METHODS, Method


@pytest.fixture
def add_method(monkeypatch):
    """Register a made-up method called `trial`, as a new method's author would."""

    def add(compute, *, entry=None, settings=LimitSettings, **functions):
        monkeypatch.setitem(METHODS, "trial", entry or Method("limits"))
        monkeypatch.setitem(SETTINGS, "trial", settings)
        monkeypatch.setitem(sys.modules, "limitscan.methods.trial", SimpleNamespace(compute=compute, **functions))

    return add
