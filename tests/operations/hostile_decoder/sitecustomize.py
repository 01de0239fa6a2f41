"""Put on a registry's PYTHONPATH, this makes its decoder misbehave on files that ask it to.

No real file is known to crash the decoders, so a file's last bytes name the fault.
"""

import ctypes
import resource
import sys

if "workers" in sys.orig_argv:
    from watermark_engine.imaging import decoding

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def hostile(decode):
        def wrapped(data, *arguments):
            if data.endswith(b"crash"):
                ctypes.string_at(0)
            hoard = b"x" * 1_500_000_000 if data.endswith(b"hoard") else b""
            if hoard or data.endswith(b"hang"):
                # Called this way it holds the interpreter's lock, so no thread can step in.
                ctypes.PyDLL(None).sleep(3600)
            return decode(data, *arguments)

        return wrapped

    decoding.decode = hostile(decoding.decode)
    decoding.decode_suspect_for_page = hostile(decoding.decode_suspect_for_page)
