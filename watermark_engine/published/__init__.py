"""The NullGuard paper's method, to the letter: a baseline, which the registry does not offer.

docs/published-method.md lists the choices made where the paper leaves one open.
"""
