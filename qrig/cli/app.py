"""The commands, in the order of a user's day."""

import typer

from qrig.cli import identify, learning, replay, rig, run, study

app = typer.Typer(
    help="Train a Q controller, push it around in a live simulation, and put it on a real rig.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def root() -> None:
    """Hold the commands together."""


app.command()(run.demo)
app.command()(learning.configs)
app.command()(learning.train)
app.command("eval")(learning.evaluate)
app.command()(run.run)
app.command()(replay.replay)
app.add_typer(rig.app, name="rig")
app.command()(identify.identify)
app.command()(rig.deploy)
app.command()(study.study)
app.command()(learning.export)
