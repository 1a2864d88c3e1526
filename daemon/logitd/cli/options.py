"""Options that several commands share. None means that a variable or the file decides."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from logitd.model.settings import RuleName
from logitd.settings import Settings

Kafka = Annotated[
    str | None, Option(metavar="HOST:PORT[,...]", help=f"Brokers.  [default: {Settings.kafka}]")
]
Redis = Annotated[str | None, Option(metavar="URL", help=f"Redis.  [default: {Settings.redis}]")]
ModelName = Annotated[
    str | None, Option(metavar="NAME", help=f"The model's name.  [default: {Settings.model}]")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", envvar="LOGITD_CONFIG", help="A TOML file of settings.")
]
Rule = Annotated[RuleName | None, Option(help=f"The update rule.  [default: {Settings.rule}]")]

File = Annotated[
    Path,
    Argument(
        exists=True,
        dir_okay=False,
        allow_dash=True,
        help="JSON Lines, CSV, TSV, a white-space table or Parquet; gzip or not; - for stdin.",
    ),
]
Label = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The label's column.  [default: `label`, or the last]"),
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="A column of sample weights.")]
Categories = Annotated[
    list[str], Option("--category", metavar="COLUMN", help="Its numbers are categories.")
]
Ignored = Annotated[list[str], Option("--ignore", metavar="COLUMN", help="Leave it out.")]
Missing = Annotated[list[str], Option(metavar="TEXT", help="Means missing, as empty, ? and NA do.")]
Header = Annotated[bool | None, Option(help="Whether a row names the columns.  [default: detect]")]
DecimalComma = Annotated[
    bool | None, Option("--decimal-comma/--decimal-point", help="[default: detect]")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
