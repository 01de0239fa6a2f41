"""The `nullguard` command. A subcommand is imported only when it is run, so help is instant."""

from importlib import import_module

import click

# Each name's module, and its line in the help.
COMMANDS = {
    "up": ("up", "Run the web server, the workers and the sweeper."),
    "web": ("up", "Run the web server alone, for a registry on several machines."),
    "worker": ("up", "Run workers alone, on a GPU if there is one."),
    "demo": ("demo", "Mark, edit and trace a picture in a temporary registry."),
    "mark": ("mark", "Mark files and folders."),
    "lookup": ("lookup", "Ask whose copies some files are."),
    "cancel": ("cancel", "Cancel jobs that have not ended."),
    "report": ("report", "Check a signed evidence report, offline."),
    "admin-token": ("access", "Print a full API token for an admin."),
    "sign-in-link": ("access", "Print a link that resets a user's sign-in."),
    "certificate": ("certificate", "Show, roll or import the signing certificate."),
    "doctor": ("doctor", "Check the configuration, the secrets and the files."),
    "backup": ("backup", "Copy the registry, but not its master key, while it runs."),
    "restore": ("backup", "Fill an empty registry from a backup."),
    "master-key": ("master_key", "Make, show or rotate the master key."),
    "audit": ("audit", "Verify the audit log, or sign a checkpoint of it."),
    "profile": ("profile", "Add, calibrate and activate your own profiles."),
    "evaluate": ("evaluate", "Measure the mark on your own pictures."),
    "basis": ("basis", "Build the mark's basis from a diffusion autoencoder."),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        return getattr(module, cmd_name.replace("-", "_"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nullguard")
def main() -> None:
    """Invisible keyed marks and Content Credentials, with a registry that traces copies."""
