"""The engine's one error."""


class Refusal(Exception):
    """The input is at fault. `code` is for programs; `detail` tells a person the cause."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


# torch names only its own allocator's failure. Those of CUDA's libraries come as plain errors.
_SHORTAGES = ("out of memory", "_ALLOC_FAILED", "CUFFT_INTERNAL_ERROR", "_ALLOCATION_FAILED")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether a device could not find the memory for some work."""
    return type(error).__name__ == "OutOfMemoryError" or any(s in str(error) for s in _SHORTAGES)
