"""A process that loads heavy libraries while the run is busy otherwise, and then forks for each call.

numba and matplotlib each take a second to load, which every job would pay again. multiprocessing's own fork server
is one to a program, cannot be stopped while it loads, and runs Snakemake's main script again in every fork.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from limitscan.errors import LimitscanError

T = TypeVar("T")
FORK = multiprocessing.get_context("fork")
_SETTINGS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1") | {
    "PYTHONIOENCODING": "utf-8"
}
_request_sockets: list[socket.socket] = []


class Standby:
    """Its process runs the `warm_up()` of `module` once. It ends with ours, however that ends, and so do its calls."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._called = False

    def start(self) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._requests, theirs = socket.socketpair()
                _request_sockets.append(self._requests)
                command = [sys.executable, "-P", "-m", __name__, self._module]
                quiet = subprocess.DEVNULL
                with theirs:
                    self._process = subprocess.Popen(
                        command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, env=os.environ | _SETTINGS
                    )
                atexit.register(self._stop, self._process)

    def call(self, function: Callable[..., T], *arguments: Any, log: Path) -> T:
        """Return `function(*arguments)` from a process of its own, whose output is appended to `log`."""
        ours, theirs = multiprocessing.Pipe()
        try:
            with self._lock, theirs, log.open("ab") as output:
                self.start()
                self._called = True
                socket.send_fds(self._requests, [b"."], [theirs.fileno(), output.fileno()])
            with ours:
                ours.send((function, arguments))
                answer = ours.recv()
        except (EOFError, ConnectionError):
            raise LimitscanError(f"A process failed or was stopped. Its log is {log}") from None
        if isinstance(answer, OSError):
            raise answer
        return answer

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        self._requests.close()
        if not self._called:
            process.send_signal(signal.SIGINT)  # it may still be loading
        process.wait()


def end_calls_on_interrupt() -> None:
    """Have a SIGINT that reaches this process alone end its calls too. Threads that wait for them never see it."""

    def interrupt(*_: object) -> None:
        for requests in _request_sockets:
            requests.close()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)


def _serve(module: str) -> None:
    gc.disable()  # loading makes many objects and no garbage
    with suppress(Exception):  # the call that needs the libraries will report it
        import_module(module).warm_up()
    gc.freeze()
    requests = socket.socket(fileno=0)
    with suppress(KeyboardInterrupt):
        while descriptors := socket.recv_fds(requests, 1, 2)[1]:
            FORK.Process(target=_answer, args=descriptors).start()
            for descriptor in descriptors:
                os.close(descriptor)
    for child in multiprocessing.active_children():
        child.terminate()
    for child in multiprocessing.active_children():
        child.join()
    os._exit(0)  # unloading numba would take a further 0.2 s


def _answer(caller: int, log: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or requests would go unanswered, should their server die
    os.dup2(log, 1)
    os.dup2(log, 2)
    gc.set_threshold(200_000)
    gc.enable()
    connection = Connection(caller)
    function, arguments = connection.recv()
    if connection.poll():
        return  # the caller has gone, and its folder may be another run's by now
    try:
        answer = function(*arguments)
    except OSError as error:  # such as a full disk, which is for the user to hear of
        answer = error
    sys.stdout.flush()
    connection.send(answer)


if __name__ == "__main__":
    _serve(sys.argv[1])
