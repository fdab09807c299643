import typer

models = typer.Typer()


def serve() -> None: ...
