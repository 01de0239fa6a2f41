"""Prints the dependencies, each held to its lowest stated version. torch is too large to repeat."""

import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    if not requirement.startswith("torch"):
        print(requirement.replace(">=", "=="))
