"""The commands that start a service and change its models: serve, models replace and models rollback."""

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
StoreOption = Annotated[
    str | None, Option(help="The folder or URI where the service keeps its models. Each port has a default.")
]
Name = Annotated[str, Argument(help="The name by which requests choose the model.")]


def serve(
    bundles: Annotated[
        list[str],
        Argument(
            metavar="MODEL...",
            help="Saved models or output folders, each optionally as NAME=MODEL. The first is the default.",
        ),
    ],
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token in ABSA_RAY_TOKEN.")
    ] = "127.0.0.1",
    port: Port = 8000,
    device: Device = "cpu",
    precision: Precision = "float32",
    allow_anonymous: Annotated[
        bool, Option("--allow-anonymous", help="Let other machines use the service without a token.")
    ] = False,
    store: StoreOption = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a setting, such as max_replicas=4. See docs/serving.md."),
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
            log.warning("%s is given both as an argument and in --set. The value in --set counts.", key)
        values[key] = value
    with suppress(KeyboardInterrupt):
        run(ServeSettings.parse(values, "serve"), host, port)


def _announce(name: str, version: str, store: "Store") -> None:
    later = f"no service is running on {store.folder}, so it is served from the next start"
    print(f"{name} is now version {version}; {'replicas are loading it' if store.is_followed() else later}.")


@models.command()
def replace(name: Name, model: Model, port: Port = 8000, store: StoreOption = None) -> None:
    """Check MODEL and serve it as NAME, which may be new. The old version serves until the new one has loaded."""
    from absa_ray.serving.store import Store

    opened = Store.open(store, port)
    _announce(name, opened.replace(name, model), opened)


@models.command()
def rollback(name: Name, port: Port = 8000, store: StoreOption = None) -> None:
    """Go back to the version that NAME had before."""
    from absa_ray.serving.store import Store

    opened = Store.open(store, port)
    _announce(name, opened.roll_back(name), opened)
