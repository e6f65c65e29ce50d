"""The program's start."""

import os
import signal


def main() -> None:
    # A KeyboardInterrupt within an import leaves it as some other error. A run sets its own handler once it has jobs.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(130))
    from limitscan import cli

    cli.main(prog_name="limitscan")


if __name__ == "__main__":
    main()
