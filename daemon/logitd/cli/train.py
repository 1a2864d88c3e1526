import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from logitd.allocator import tune_memory
from logitd.cli import options
from logitd.cli.progress import counting
from logitd.cli.stored import check_output
from logitd.errors import ConfigError
from logitd.settings import load_settings
from logitd.wire.files.options import FileOptions


def train(
    file: options.File,
    rule: options.Rule = None,
    alpha: Annotated[float | None, Option(help="The step size of the book's rules.")] = None,
    passes: Annotated[int | None, Option(min=1, help="[default: the rule's]")] = None,
    shuffle: Annotated[
        bool | None,
        Option(help="A random order each pass.  [default: for decaying; for auto if sorted]"),
    ] = None,
    seed: Annotated[int, Option(min=0, help="For that order.")] = 0,
    intercept: Annotated[bool | None, Option(help="[default: intercept]")] = None,
    horizon: Annotated[int | None, Option(help="How many samples late labels come.")] = None,
    lag: Annotated[
        int | None, Option(min=1, help="Score each block of this many samples, then learn it.")
    ] = None,
    test: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="Score the result on this file.")
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Runs to average, each with the next seed.")] = 1,
    plot: Annotated[Path | None, Option(dir_okay=False, help="Draw curves, as PNG or SVG.")] = None,
    save: Annotated[Path | None, Option(dir_okay=False, help="Write the model here.")] = None,
    force: Annotated[bool, Option("--force", help="Let --save replace a file.")] = False,
    json: options.Json = False,
    label: options.Label = None,
    positive: Annotated[list[str], Option(metavar="LABEL", help="A spelling of 1.")] = [],
    negative: Annotated[list[str], Option(metavar="LABEL", help="A spelling of 0.")] = [],
    weight: options.Weight = None,
    category: options.Categories = [],
    ignore: options.Ignored = [],
    missing: options.Missing = [],
    header: options.Header = None,
    decimal_comma: options.DecimalComma = None,
    config: options.Config = None,
) -> None:
    """Learn from a file, with no Kafka or Redis."""
    settings = load_settings(
        config,
        rule=rule,
        alpha=alpha,
        intercept=intercept,
        horizon=horizon,
        positive_labels=positive or None,
        negative_labels=negative or None,
    )
    _check_outputs(plot, save, force, inputs=[file, test])
    if lag and settings.rule == "batch":
        raise ConfigError("the rule batch learns all samples at once, so it has no --lag")

    tune_memory()
    from logitd.training.job import run_job
    from logitd.training.trainer import PASSES, Plan

    if shuffle is None and settings.rule != "auto":  # the book defines the order of its rules
        shuffle = settings.rule == "decaying"
    passes = passes or PASSES[settings.rule]
    plan = Plan(settings.model_settings, passes, shuffle, lag, settings.threshold)
    reading = FileOptions(
        label, weight, category, ignore, missing, header, decimal_comma, form=settings
    )
    with counting("Learning") as advance:
        seeds, with_fit = range(seed, seed + repeats), json or settings.rule != "auto"
        report = run_job(plan, file, test, reading, seeds, bool(plot), with_fit, advance)
    if save:
        report.save(save)
    if plot:
        from logitd.training.plot import draw

        draw(report, plot)
    if json:
        print(report.as_json())
        if notice := report.get_order_notice():
            print(f"logitd: {notice}", file=sys.stderr)
    else:
        report.print()


def _check_outputs(
    plot: Path | None, save: Path | None, force: bool, inputs: list[Path | None]
) -> None:
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise ConfigError("--plot needs a name that ends in .png, .svg, .pdf or .jpg")
    for path in filter(None, (plot, save)):
        if path.resolve() in [file.resolve() for file in inputs if file]:
            raise ConfigError(f"{path} is an input, and would be overwritten")
        check_output(path, force or path != save)
