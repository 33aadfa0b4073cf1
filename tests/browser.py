"""Open a page in a real browser."""

import os
import subprocess

from support import program


def open_page(path, profile):
    """Return the page as the browser built it, having checked that its console stayed empty."""
    browser = program("chromium", "chromium-browser", "google-chrome")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom enable-logging=stderr"
    if os.geteuid() == 0:  # Chromium's sandbox does not start as root.
        flags += " no-sandbox"
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={profile}", path.as_uri()]
    done = subprocess.run(command, capture_output=True, check=True, timeout=120)
    assert b":CONSOLE" not in done.stderr
    return done.stdout.decode()
