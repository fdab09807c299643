"""serve, and changing the models of a running service."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Option, Typer

from absa_ray.cli.options import Device, Model, Precision

models = Typer(help="Change the models of a running service.", no_args_is_help=True)

Port = Annotated[int, Option(min=1, max=65535, help="The service's port.")]
StoreOption = Annotated[str | None, Option(help="The folder or URI of the service's models. By default, the port's.")]
Name = Annotated[str, Argument(help="The name that requests use.")]


def serve(
    bundles: Annotated[
        list[str], Argument(metavar="MODEL...", help="Each may be NAME=MODEL. The first is the default.")
    ],
    host: Annotated[str, Option(help="Any host but loopback needs ABSA_RAY_TOKEN.")] = "127.0.0.1",
    port: Port = 8000,
    device: Device = "cpu",
    precision: Precision = "float32",
    allow_anonymous: Annotated[bool, Option("--allow-anonymous", help="Serve other hosts with no token.")] = False,
    store: StoreOption = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as max_replicas=4; see docs/serving.md."),
    ] = None,
) -> None:
    """Serve models over HTTP, with a page at / to try them."""
    from absa_ray.experiments.definition import parse_settings
    from absa_ray.serving.app import ServeSettings, run
    from absa_ray.serving.store import named

    values: dict[str, object] = {"models": named(bundles), "store": store, "device": device, "precision": precision}
    values |= {"allow_anonymous": allow_anonymous} | parse_settings(settings or [])
    with suppress(KeyboardInterrupt):
        run(ServeSettings.parse(values, "serve"), host, port)


@models.command()
def replace(name: Name, model: Model, port: Port = 8000, store: StoreOption = None) -> None:
    """Check MODEL and serve it as NAME, which may be new. The old version answers until the new one is warm."""
    from absa_ray.serving.store import Store

    print(f"{name} is now version {Store.open(store, port).replace(name, model)}; replicas are loading it.")


@models.command()
def rollback(name: Name, port: Port = 8000, store: StoreOption = None) -> None:
    """Go back to the version that NAME had before."""
    from absa_ray.serving.store import Store

    print(f"{name} is now version {Store.open(store, port).roll_back(name)}; replicas are loading it.")
