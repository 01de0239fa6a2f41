import io
import os
import tempfile
from pathlib import Path

import click
from PIL import Image, ImageChops, ImageOps

from registry.cli.client import ApiError, Client, Json, local_client

CROP_SHARE = 0.7
JPEG_QUALITY = 60


@click.command()
@click.argument("picture", required=False, type=click.Path(True, dir_okay=False, path_type=Path))
def demo(picture: Path | None) -> None:
    """Mark PICTURE for two users, crop and recompress one copy, and trace it.

    It all happens in a temporary registry. With no PICTURE, it draws one.
    """
    name, data = (picture.name, picture.read_bytes()) if picture else ("fractal.png", _draw())
    with tempfile.TemporaryDirectory(prefix="nullguard-demo-") as folder:
        # The demo must not reach a real registry's keys, broker or files.
        for variable in [name for name in os.environ if name.startswith("NULLGUARD_")]:
            del os.environ[variable]
        os.environ["NULLGUARD_DATA_DIR"] = folder
        click.echo("Starting a temporary registry...")
        with local_client() as client:
            try:
                _tell_story(client, name, data)
            except ApiError as error:
                raise click.ClickException(str(error)) from None


def _tell_story(client: Client, name: str, data: bytes) -> None:
    _mark(client, name, data, "first-desk", "Morning Paper")
    leaked = _mark(client, name, data, "second-desk", "Evening Paper")
    suspect = _edit(client.download(leaked))
    click.echo(
        f"Cropped second-desk's copy to {CROP_SHARE:.0%} of each side, stripped its metadata"
        f" and saved it as a JPEG of quality {JPEG_QUALITY}."
    )
    answer = client.run("lookups/", "suspect.jpg", suspect, {})["result"]
    click.echo(f"\nVerdict: {answer['verdict']}. {answer['summary']}")
    for match in answer["matches"]:
        click.echo(f"  key  {match['key']}\n  z    {match['z']:.1f}")
        click.echo(f"  chance of a false match: at most 10^{match['log10_false_match']:.0f}")
    if [match["copy"] for match in answer["matches"]] != [leaked["id"]]:
        raise click.ClickException("The edited copy was not traced.")


def _mark(client: Client, name: str, data: bytes, username: str, recipient: str) -> Json:
    user = client.call("POST", "users/", json={"username": username}).json()
    key = client.call("POST", "keys/", json={"user": user["id"]}).json()
    job = client.run("marks/", name, data, {"key": key["id"], "recipient": recipient})
    (copy,) = job["result"]["copies"]
    click.echo(f"{username} marked it for {recipient}: key {key['id']}, {copy['psnr']:.1f} dB.")
    return copy


def _edit(data: bytes) -> bytes:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    border = [round(side * (1 - CROP_SHARE) / 2) for side in shown.size]
    return _save(ImageOps.crop(shown, (border[0], border[1])), "JPEG", quality=JPEG_QUALITY)


def _draw() -> bytes:
    size = (900, 600)
    fractal = ImageOps.equalize(Image.effect_mandelbrot(size, (-0.77, 0.09, -0.725, 0.12), 255))
    grainy = ImageChops.add(fractal, Image.effect_noise(size, 4), offset=-128)
    return _save(ImageOps.colorize(grainy, "#14284b", "#f7e8c4", "#c8553d"), "PNG")


def _save(image: Image.Image, format: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()
