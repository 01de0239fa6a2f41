import sys

import click

from registry.cli.bootstrap import explained, open_registry

MOST_SHOWN = 20


@click.command()
@click.option("--deep", is_flag=True, help="Also read and decrypt every file.")
def doctor(deep: bool) -> None:
    """Check the configuration, the master key, the certificate, confinement, files and audit log.

    It changes nothing, and the registry can go on running. Exits 1 if it finds a fault.
    """
    open_registry(create=False, if_outdated="rehearse")
    from registry.services.upkeep.doctor import Problem, all_checks

    healthy = True
    for name, check in all_checks(deep).items():
        try:
            with explained():
                problems = sorted(check(), key=lambda problem: not problem.is_fault)
        except click.ClickException as error:
            problems = [Problem(error.message)]
        state = "ok" if not problems else "FAULT" if problems[0].is_fault else "warning"
        healthy &= state != "FAULT"
        click.echo(f"{name}: {state}")
        for problem in problems[:MOST_SHOWN]:
            click.echo(f"  {problem.text}")
        if len(problems) > MOST_SHOWN:
            click.echo(f"  ...and {len(problems) - MOST_SHOWN} more.")
    sys.exit(0 if healthy else 1)
