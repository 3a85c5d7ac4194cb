"""Whether scores can be trusted: their calibration, and what a minimum score of 0.5 rejects."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from statistics import fmean

from ...agents import run_pass
from ...envs import Playthrough, Scenario
from ...task_nets import RelationExtractor, Rows
from ...task_nets.models.dry_run import scored_by
from ...task_nets.models.extractor import evaluation_of

MIN_SCORE, TRIED_TASKS = 0.5, 3
# The rows taught of a task's first relation, and of each other one. None stands for all.
SIZES = {
    "5 rows each": (5, 5),
    "one large, 10 rows each of the rest": (None, 10),
    "all rows": (None, None),
}


def trust(scenario: Scenario) -> dict[str, float]:
    """Means over models of one task each, and then the model of a whole pass."""
    tests = [scenario.rows(task, "test") for task in range(len(scenario))]
    figures: dict[str, list[float]] = {}
    for name, (first, rest) in SIZES.items():
        for task in range(min(TRIED_TASKS, len(scenario))):
            train = scenario.rows(task, "train")
            groups = enumerate(train.groups().values())
            taught = [
                train.examples[i] for n, group in groups for i in group[: rest if n else first]
            ]
            model = RelationExtractor.from_state(scenario.learner, scenario.start, seed=0)
            model.learn(taught)
            for figure, value in _judged(
                model, tests[task], tests[:task] + tests[task + 1 :]
            ).items():
                figures.setdefault(f"{name}: {figure}", []).append(value)

    states = [
        run_pass(Playthrough(each, seed=0, splits=[]), scenario.learner.recipe.actions).state
        for each in dict.fromkeys([scenario, scenario.final])
    ]
    whole = _judged(scenario.final.model(states[-1], 0, states[0]), reduce(add, tests), [])
    means = {name: fmean(values) for name, values in figures.items()}
    return means | {f"a whole pass: {figure}": value for figure, value in whole.items()}


def _judged(model: RelationExtractor, taught: Rows, untaught: Sequence[Rows]) -> dict[str, float]:
    def best(rows: Rows) -> tuple[list[bool], list[bool]]:
        """Whether each answer is right, and whether it has the minimum score."""
        shares = model.scoring.probabilities(rows.examples, scored_by(model.state, rows.inputs))
        scores, labels = shares.max(dim=1)
        return (labels == rows.labels(model.relations)).tolist(), (scores >= MIN_SCORE).tolist()

    error = evaluation_of(taught, model.state, model.scoring).emitted_calibration_error
    kept = [sure for right, sure in zip(*best(taught), strict=True) if right]
    figures = {"calibration error": error, "% of right answers kept": 100 * fmean(kept or [0])}
    if untaught:
        passed = [sure for rows in untaught for sure in best(rows)[1]]
        figures["% of untaught rows rejected"] = 100 * (1 - fmean(passed))
    return figures
