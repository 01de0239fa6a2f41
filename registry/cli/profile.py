"""`nullguard profile`: taking a basis of your own into use."""

import hashlib
import json
from pathlib import Path

import click

from registry.cli.bootstrap import explained, open_registry
from watermark_engine.errors import Refusal

NUMBER = click.IntRange(1, 2**15 - 1)


@click.group()
def profile() -> None:
    """The definitions of the mark. New copies use the active one, and all are always read."""


@profile.command()
@click.argument("basis", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def add(basis: Path) -> None:
    """Store the BASIS, N.safetensors, that `nullguard basis` wrote beside its card, N.json."""
    open_registry()
    from safetensors import SafetensorError

    from registry.services.site import profiles
    from watermark_engine.profiles import Profile

    with explained():
        digest = hashlib.sha256(packed := basis.read_bytes()).hexdigest()
        try:
            card = json.loads(basis.with_suffix(".json").read_bytes())
            number, intact = int(card["profile"]), card["sha256"] == digest
            Profile.unpack(number, packed, "cpu")
        except (KeyError, SafetensorError, TypeError, ValueError):
            intact = False
        if not intact:
            raise click.ClickException(f"{basis} is not the basis that its card describes.")
        profiles.add(number, packed, card)
    click.echo(f"Added profile {number}. Next: nullguard profile calibrate {number} FOLDER")


@profile.command()
@click.argument("number", type=NUMBER)
@click.argument("pictures", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--most", default=200, type=click.IntRange(1), show_default=True, help="Pictures.")
@click.option("--device", type=str, default="cpu", show_default=True)
def calibrate(number: int, pictures: Path, most: int, device: str) -> None:
    """Try a profile on a folder of PICTURES like those that you mark. Exits 1 if it fails."""
    open_registry()
    from registry.services.site import profiles
    from watermark_engine.evaluation import calibration
    from watermark_engine.imaging.decoding import decode
    from watermark_engine.profiles import install_profile
    from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS

    with explained():
        own = profiles.own(number)
        paths = sorted(path for path in pictures.rglob("[!.]*") if path.is_file())
        views = []
        # Spread evenly, so that one shoot does not stand for a whole archive.
        for path in paths[:: -(-len(paths) // most) or 1]:
            try:
                views.append(decode(path.read_bytes()).view(REFERENCE_PIXELS))
            except Refusal as refusal:
                click.echo(f"Skipped {path.name}: {refusal}", err=True)
    if own:
        install_profile(number, bytes(own.packed))
    result = calibration.calibrate(number, views, device)
    if own:
        profiles.record_calibration(own, result.passed, result.figures)
    for name, value in result.figures.items():
        click.echo(f"{name.replace('_', ' '):16} {value:.4g}")
    if not result.passed:
        raise click.ClickException(" ".join([f"Profile {number} failed.", *result.failures]))
    click.echo(f"Profile {number} passed. Next: nullguard profile activate {number}")


@profile.command()
@click.argument("number", type=NUMBER)
def activate(number: int) -> None:
    """Make new copies with this profile, on every worker, from the next job on."""
    open_registry()
    from registry.services.site import profiles

    with explained():
        profiles.activate(number)
    click.echo(f"New copies are made with profile {number}.")


@profile.command("list")
def list_() -> None:
    """Show each profile, its state and how many copies need it."""
    open_registry(if_outdated="rehearse")
    from django.db.models import Count

    from registry.models import Copy, Profile
    from registry.services.site import profiles

    copies = dict(Copy.objects.values_list("profile").annotate(Count("id")))
    words = {True: "passed calibration", False: "failed calibration", None: "not calibrated"}
    own = Profile.objects.order_by("number").values_list("number", "passed")
    states = dict.fromkeys(profiles.SHIPPED, "shipped") | {n: words[passed] for n, passed in own}
    for number, state in states.items():
        active = "  active" if number == profiles.active() else ""
        click.echo(f"{number:5}  {state:18}  copies: {copies.get(number, 0)}{active}")
