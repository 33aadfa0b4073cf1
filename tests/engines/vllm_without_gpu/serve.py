"""`python serve.py PID ARGUMENTS...` runs `vllm serve ARGUMENTS...` until the process PID ends, however it ends."""

import os
import signal
import subprocess
import sys
import time

import psutil

if __name__ == "__main__":
    owner = psutil.Process(int(sys.argv[1]))
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", *sys.argv[2:]]
    server = subprocess.Popen(command, start_new_session=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        while owner.is_running() and server.poll() is None:
            time.sleep(0.2)
    finally:
        os.killpg(server.pid, signal.SIGKILL)  # Its engine is a process of its own, in the same group.
