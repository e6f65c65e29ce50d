import os
import signal
from pathlib import Path

import pytest

from limitscan.errors import LimitscanError
from limitscan.pipeline.standby import Standby

standby = Standby("limitscan")  # which has nothing to warm up


def test_each_call_has_a_process_of_its_own_and_a_log(tmp_path):
    log = tmp_path / "log"
    assert len({os.getpid(), *(standby.call(os.getpid, log=log) for _ in range(2))}) == 3
    for word in ("one", "two"):
        standby.call(print, word, log=log)
    assert log.read_text() == "one\ntwo\n"


def test_trouble_with_the_disk_reaches_the_caller_and_any_other_the_log(tmp_path):
    with pytest.raises(OSError, match="No space left"):
        standby.call(Path("/dev/full").write_text, "text", log=tmp_path / "log")
    with pytest.raises(LimitscanError, match=str(tmp_path / "log")):
        standby.call(int, "many", log=tmp_path / "log")
    assert "ValueError" in (tmp_path / "log").read_text()


def test_a_killed_call_fails_alone_and_a_killed_standby_is_started_again(tmp_path):
    log = tmp_path / "log"
    first = standby.call(os.getppid, log=log)
    with pytest.raises(LimitscanError):
        standby.call(signal.raise_signal, signal.SIGKILL, log=log)
    assert standby.call(os.getppid, log=log) == first
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert standby.call(os.getppid, log=log) != first
