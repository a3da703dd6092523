"""Print each dependency in pyproject.toml, pinned to its lower bound.

torch keeps the version in constraints.txt, because another one is a download of several gigabytes.
"""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirements in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in requirements:
        if ">=" in requirement and not requirement.startswith("torch>="):
            print(requirement.replace(">=", "=="))
for pin in Path("constraints.txt").read_text("utf-8").splitlines():
    if pin.startswith("torch=="):
        print(pin)
