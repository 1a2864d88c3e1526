"""Trains on a file once for each seed, and tests each result."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from logitd.api.model import Model
from logitd.errors import BadFileError
from logitd.training.fields import Fields
from logitd.training.report import Report
from logitd.training.scoring import Result, evaluate
from logitd.training.source import Source
from logitd.training.trainer import Plan, train
from logitd.wire.files.options import FileOptions


def run_job(
    plan: Plan,
    file: Path,
    test_file: Path | None,
    options: FileOptions,
    seeds: range,
    with_curves: bool,
    with_fit: bool,
    advance: Callable[[int, float | None], None],
) -> Report:
    """`advance` hears of each batch of samples, and of how many there are in all, if known.

    Without `with_fit`, a large file is not read again just to score the final model on it.
    """
    again = with_fit or with_curves or bool(plan.shuffle) or plan.passes * len(seeds) > 1
    with ExitStack() as stack:
        reader = Model.of(plan.settings)
        source = stack.enter_context(closing(Source(file, options, reader, again)))

        def count(samples: int) -> None:
            size = source.expected_count()
            advance(samples, size and size * plan.passes * len(seeds))

        run = train(plan, source, seeds[0], count, with_curves)
        plan = replace(plan, shuffle=run.is_shuffled)
        # Runs of one label inflate the scores from before learning, so show the final model's.
        has_label_runs = source.label_order.is_grouped and not run.is_shuffled
        fit = _score(run.model, source, plan) if source.is_kept or has_label_runs else None
        tests = []
        if test_file:
            alike = replace(options, kinds=source.columns)
            test = stack.enter_context(closing(Source(test_file, alike, reader, len(seeds) > 1)))
            tests.append(_score(run.model, test, plan))
            _check_alike(source, test)
            for seed in seeds[1:]:
                tests.append(_score(train(plan, source, seed, count, False).model, test, plan))
    fields = Fields(source.examples, source.columns, plan.settings)
    return Report(plan, source, fields, run, fit, tests)


def _score(model: Model, source: Source, plan: Plan) -> Result:
    result = evaluate(model.rule, source, plan.threshold)
    if not result:
        raise BadFileError(f"{source.path}: every row has the weight 0")
    return result


def _check_alike(source: Source, test: Source) -> None:
    absent = [name for name in source.columns if name not in test.columns]
    if test.columns and absent:
        raise BadFileError(
            f"{test.path} lacks the columns {absent[:10]}; it has {list(test.columns)[:10]}"
        )
