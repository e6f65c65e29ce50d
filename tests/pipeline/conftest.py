import sys
from types import SimpleNamespace

import pytest

from limitscan.config.methods import METHODS, LimitSettings, Method


@pytest.fixture
def add_method(monkeypatch):
    """Register a made-up method called `trial`, as a new method's author would."""

    def add(compute, *, entry=None, **functions):
        monkeypatch.setitem(METHODS, "trial", entry or Method(LimitSettings))
        monkeypatch.setitem(sys.modules, "limitscan.methods.trial", SimpleNamespace(compute=compute, **functions))

    return add
