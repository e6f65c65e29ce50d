"""On the PYTHONPATH, this has a job pause after each result while the file that PAUSE names exists.

A test can then disturb a job in the middle of its work, however fast that work is.
"""

import builtins
import os
import time
from pathlib import Path


def print_and_pause(*words, print=print, **options):
    print(*words, **options | {"flush": True})
    if words and ": done (" in str(words[0]) and Path(os.environ["PAUSE"]).exists():
        time.sleep(1)


builtins.print = print_and_pause
