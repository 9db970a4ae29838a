"""The calls to uv."""

from __future__ import annotations

import json
import subprocess

import uv


def managed_interpreters() -> list[str]:
    argv = [uv.find_uv_bin(), "python", "list", "--only-installed", "--managed-python", "--output-format", "json"]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return [entry["path"] for entry in json.loads(done.stdout)] if done.returncode == 0 else []
