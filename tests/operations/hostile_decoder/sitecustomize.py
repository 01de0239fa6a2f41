"""Put on a registry's PYTHONPATH, this makes it misbehave on files that ask it to.

No real file is known to crash the decoders, so a file's last bytes name the fault. It strikes the
worker itself, unless the bytes end with "in the decoder".
"""

import ctypes
import resource
import sys


def hostile(function, where):
    def wrapped(*arguments, **options):
        for data in (argument for argument in arguments if isinstance(argument, bytes)):
            if data.endswith(b"crash" + where):
                ctypes.string_at(0)
            hoard = b"x" * 1_500_000_000 if data.endswith(b"hoard" + where) else b""
            if hoard or data.endswith(b"hang" + where):
                # Called this way it holds the interpreter's lock, so no thread can step in.
                ctypes.PyDLL(None).sleep(3600)
            if where and data.endswith(b"pry" + where):
                pry(*data.rsplit(b"\n", 3)[1:3])
        return function(*arguments, **options)

    return wrapped


def pry(canary, port):
    """Tells the uploader what it could reach."""
    from watermark_engine.errors import Refusal

    tries = {"file": (stand_in.read, canary.decode()), "listener": (stand_in.connect, int(port))}
    reached = [name for name, attempt in tries.items() if stand_in.succeeds(None, *attempt)]
    variables = [name for name in stand_in.environment(None) if "NULLGUARD" in name]
    raise Refusal("pried", f"Reached {reached + variables}")


if "workers" in sys.orig_argv:
    from registry.confinement.outside import Confined

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    Confined.__init__ = hostile(Confined.__init__, b"")
elif "workers.untrusted" in sys.orig_argv:
    from tests.registry.confinement import stand_in
    from watermark_engine.imaging import formats

    # Every way of decoding a file starts here.
    formats.identify = hostile(formats.identify, b" in the decoder")
