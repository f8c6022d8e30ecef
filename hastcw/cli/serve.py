"""`hastcw serve`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

import hastcw
from hastcw.terminal import say, silence


def serve(
    run: Path,
    /,
    *,
    workspace: Path | None = None,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
    device: str | None = None,
) -> None:
    """Review the model's answers in a web page on this machine, teach it, and download the finished table.

    Args:
        run: A run folder. It stays as it is.
        workspace: The folder for the inputs and the decisions. By default, RUN.review beside the run.
        port: The port on 127.0.0.1. By default, any that is free.
        device: Such as cpu, cuda:1 or mps. By default, the best that there is.
    """
    from hastcw.review.review import opened
    from hastcw.review.server import listen

    model = hastcw.load(run, device=device)
    with opened(model, workspace or Path(f"{model.folder.resolve()}.review")) as review:
        server, address = listen(review, port)
        say(f"Decisions are saved in {review.workspace.folder}. Ctrl-C stops the page. Open it at:")
        print(address)
        with silence():  # The page shows the progress.
            server.run()
