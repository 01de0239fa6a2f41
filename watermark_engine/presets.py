"""The strengths that a user chooses from. Light enough for the web process to import."""

from dataclasses import dataclass

# The profile that new copies are made with.
PROFILE = 1
KEY_BYTES = 32
COPY_ID_BYTES = 16
SERIAL_BITS = 32


@dataclass(frozen=True)
class Budget:
    """How much a mark may change a picture. Both limits hold at once."""

    psnr: float
    lpips: float


@dataclass(frozen=True)
class Preset:
    name: str
    usual: Budget
    # How far lock-in may go for a picture that holds the mark badly.
    limit: Budget
    carries_serial: bool


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("subtle", Budget(54, 0.008), Budget(54, 0.008), carries_serial=False),
        Preset("standard", Budget(50, 0.008), Budget(47, 0.015), carries_serial=True),
        Preset("robust", Budget(45, 0.03), Budget(45, 0.03), carries_serial=True),
    )
}
DEFAULT_PRESET = "standard"
