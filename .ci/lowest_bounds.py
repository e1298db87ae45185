"""Prints the installed project's requirements, each pinned to its lower bound.

lowest_bounds.py PYTHON_VERSION [EXTRA ...]
"""

import sys
from importlib.metadata import requires

from packaging.requirements import Requirement

python, *extras = sys.argv[1:]
settings = [{"python_version": python, "extra": extra} for extra in ("", *extras)]
for requirement in map(Requirement, requires("nmt_export")):
    applies = not requirement.marker or any(map(requirement.marker.evaluate, settings))
    for bound in requirement.specifier if applies else ():
        if bound.operator == ">=":
            print(f"{requirement.name}=={bound.version}")
