"""The engine's one error."""


class Refusal(Exception):
    """The input is at fault. `code` is for programs; `detail` tells a person the cause."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail
