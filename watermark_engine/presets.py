"""The strengths that a user chooses from. Light enough for the web process to import."""

import math
from dataclasses import dataclass, replace

from watermark_engine.errors import Refusal

# The profile that new copies are made with.
PROFILE = 2
KEY_BYTES = 32
COPY_ID_BYTES = 16
SERIAL_BITS = 32
# How much more of both budgets a mark may spend when no reference is kept to read it against.
BLIND_ALLOWANCE_DB = 2


@dataclass(frozen=True)
class Budget:
    """How much a mark may change a picture. Its PSNR and LPIPS-VGG both hold."""

    psnr: float
    # What a meter aims at, and what it must stay under even when it errs.
    lpips: float
    most_lpips: float

    def widened(self, decibels: float) -> "Budget":
        factor = 10 ** (decibels / 10)
        return Budget(self.psnr - decibels, self.lpips * factor, self.most_lpips * factor)

    @property
    def most_error(self) -> float:
        """The mean squared error, in 8-bit levels."""
        return 255**2 / 10 ** (self.psnr / 10)

    def less(self, error: float) -> "Budget":
        """What is left when so much mean squared error has been spent."""
        return replace(self, psnr=self.psnr - 10 * math.log10(1 - error / self.most_error))


@dataclass(frozen=True)
class Preset:
    name: str
    usual: Budget
    # How far lock-in may go for a picture that holds the mark badly.
    limit: Budget | None
    carries_serial: bool

    def budgets(self, keep_reference: bool) -> list[Budget]:
        """The budgets to try, in order."""
        if not (keep_reference or self.carries_serial):
            raise Refusal(
                "reference_needed", f"A {self.name} mark is too faint to read with no reference."
            )
        extra_db = 0 if keep_reference else BLIND_ALLOWANCE_DB
        return [budget.widened(extra_db) for budget in (self.usual, self.limit) if budget]


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("subtle", Budget(54, 0.008, 0.008), None, carries_serial=False),
        Preset("standard", Budget(50, 0.008, 0.015), Budget(47, 0.015, 0.015), carries_serial=True),
        Preset("robust", Budget(45, 0.03, 0.03), None, carries_serial=True),
    )
}
DEFAULT_PRESET = "standard"
