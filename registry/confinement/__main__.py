"""`python -m registry.confinement [MODULE]...`: a nursery, which `Nursery` has started."""

import sys

from registry.confinement.inside import run_nursery

run_nursery(sys.argv[1:])
