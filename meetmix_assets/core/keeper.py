"""Runs a command, and kills it with all its children as soon as standard input closes.

`children.run_kept` holds the other end of that input. The system closes it however that process ends, even by
`kill -9`. This file is run as a script, so that it starts at once and imports nothing of MeetMix.
"""

import os
import signal
import subprocess
import sys
import threading


def main() -> None:
    command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, process_group=0)

    def kill_when_input_closes() -> None:
        os.read(0, 1)
        command.kill()

    threading.Thread(target=kill_when_input_closes, daemon=True).start()
    status = command.wait()
    try:
        os.killpg(command.pid, signal.SIGKILL)
    finally:
        os._exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
