"""A PEP 517 backend for test repositories. Their `contents.json` maps installed files to source files."""

import json
import os
import subprocess
import zipfile
from pathlib import Path


def write_wheel(folder, name, version, files, metadata=""):
    info = f"{name}-{version}.dist-info"
    files = {path.replace("INFO", info): text for path, text in files.items()}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    wheel = Path(folder, f"{name}-{version}-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    if os.path.exists("before_build.py"):
        exec(Path("before_build.py").read_text())
    tag = subprocess.run(["git", "describe", "--tags", "--abbrev=0"], capture_output=True, text=True).stdout
    files = {to: Path(source).read_text() for to, source in json.loads(Path("contents.json").read_text()).items()}
    return write_wheel(wheel_directory, "lib", tag.strip().lstrip("v") or "0", files).name
