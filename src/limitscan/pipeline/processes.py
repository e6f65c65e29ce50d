"""No part of a run outlives the process that started it."""

import os
import signal
import threading
import time


def end_with_parent(parent: int | None = None) -> None:
    """Send this process SIGTERM once its parent has gone, however that went."""
    parent = parent or os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
