"""serve, and changing the models of a running service."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from absa_ray.cli.options import Device, Model, Precision

if TYPE_CHECKING:
    from absa_ray.serving.store import Store

log = logging.getLogger(__name__)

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
    from absa_ray.experiments.config.definition import parse_settings
    from absa_ray.serving.app import ServeSettings
    from absa_ray.serving.command import run
    from absa_ray.serving.store import named

    values: dict[str, object] = {"models": named(bundles), "store": store, "device": device, "precision": precision}
    values |= {"allow_anonymous": allow_anonymous}
    for key, value in parse_settings(settings or []).items():
        if key in values and values[key] not in (value, ServeSettings.model_fields[key].default):
            log.warning("%s is given twice; --set counts.", key)
        values[key] = value
    with suppress(KeyboardInterrupt):
        run(ServeSettings.parse(values, "serve"), host, port)


def _announce(name: str, version: str, store: "Store") -> None:
    later = f"no service is running on {store.folder}, so it is served from the next start"
    print(f"{name} is now version {version}; {'replicas are loading it' if store.is_followed() else later}.")


@models.command()
def replace(name: Name, model: Model, port: Port = 8000, store: StoreOption = None) -> None:
    """Check MODEL and serve it as NAME, which may be new. The old version answers until the new one is warm."""
    from absa_ray.serving.store import Store

    opened = Store.open(store, port)
    _announce(name, opened.replace(name, model), opened)


@models.command()
def rollback(name: Name, port: Port = 8000, store: StoreOption = None) -> None:
    """Go back to the version that NAME had before."""
    from absa_ray.serving.store import Store

    opened = Store.open(store, port)
    _announce(name, opened.roll_back(name), opened)
