"""`nullguard basis`: build a profile's basis and its card."""

import json
from pathlib import Path

import click

from watermark_engine.errors import Refusal


@click.command()
@click.argument("pictures", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
@click.option("--number", type=click.IntRange(1), required=True, help="The new profile's number.")
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    metavar="NAME_OR_FOLDER",
    help="A diffusers checkpoint; repeat it for more UNets. [default: stabilityai/sd-vae-ft-mse]",
)
@click.option("--every", type=click.IntRange(1), default=1, help="Take every Nth picture.")
@click.option("--credit", default="", help="Whose pictures these are, for the card.")
@click.option("--device", default="cpu", show_default=True)
def basis(
    pictures: Path,
    output: Path,
    number: int,
    checkpoints: tuple[str, ...],
    every: int,
    credit: str,
    device: str,
) -> None:
    """Build a basis from real networks and the PICTURES in a folder, and write it to OUTPUT.

    Some fifty varied pictures are enough.
    """
    from rich.progress import track

    from watermark_engine.imaging.decoding import decode
    from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS

    try:
        from watermark_engine.basis.building import build_profile, card_of
        from watermark_engine.diffusion.networks import BACKBONE, fetch
    except ImportError as error:
        raise click.ClickException(f"Install the `diffusion` extra first ({error}).") from error

    target = output / f"{number}.safetensors"
    if target.exists():
        raise click.ClickException(f"{target} exists. Copies made with it need it to be read.")
    views = []
    for path in sorted(path for path in pictures.iterdir() if path.is_file())[::every]:
        try:
            views.append(decode(path.read_bytes()).view(REFERENCE_PIXELS))
        except Refusal as refusal:
            click.echo(f"Skipped {path.name}: {refusal}", err=True)
    if not views:
        raise click.ClickException(f"{pictures} holds no pictures.")

    names = checkpoints or (BACKBONE,)
    try:
        folders = {name: fetch(name) for name in names}
        profile = build_profile(number, views, list(folders.values()), device, track)
    except Refusal as refusal:
        raise click.ClickException(refusal.detail) from refusal
    output.mkdir(parents=True, exist_ok=True)
    target.write_bytes(profile.pack())
    card = card_of(profile, folders, len(views), credit)
    target.with_suffix(".json").write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")
    click.echo(f"Wrote {target} and its card.")
