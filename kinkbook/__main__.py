"""The entry point of the `kinkbook` command, and of `python -m kinkbook`."""

import signal


def run() -> int:
    """Load the command, which takes a second in which Ctrl-C should print no traceback."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from kinkbook.cli import main

    return main()


if __name__ == "__main__":
    raise SystemExit(run())
