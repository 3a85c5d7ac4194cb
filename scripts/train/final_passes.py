"""The passes that follow a search: they score the policies, and one of them builds the model."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

from rich.progress import Progress
from stable_baselines3.common.base_class import BaseAlgorithm

from ...agents import FIXED_POLICIES, run_pass
from ...agents.passes import Policy
from ...envs import Pass, Playthrough, Scenario
from ...task_nets import Learner, RelationExtractor, get_recipe
from ...task_nets.models import folder as model_folder
from ...task_nets.models.serialization import pack, unpack
from ..environments import encode

# Among the policies, the pass of the `fast` recipe with its own actions and no budget.
FAST = "fast"


@dataclass(frozen=True)
class Outcome:
    """The policy that built the model, and the scores of every policy tried."""

    policy: str
    model: RelationExtractor
    passes: dict[str, Pass]


@dataclass(frozen=True)
class FinalPasses:
    """Where the encoder trains, each is saved in `folder` after every task, and goes on from it."""

    scenario: Scenario
    seed: int
    budget: float | None
    folder: Path
    bars: Progress

    def one(self, policy: str, calibrated: bool = True) -> Outcome:
        """A model that trains on the validation rows takes a second pass to be `calibrated`."""
        played = self._play(self.scenario.final, policy, policy)
        if self.scenario.final is self.scenario or not calibrated:
            return Outcome(policy, self._model(played), {policy: played.record})
        unfitted = self._play(self.scenario, policy, policy)
        played.record.validation_accuracy = unfitted.record.validation_accuracy
        return Outcome(policy, self._model(played, unfitted), {policy: played.record})

    def best_of(self, name: str, agent: BaseAlgorithm) -> Outcome:
        """The greedy agent, unless a fixed policy validates better after the last task."""
        policies: dict[str, Policy] = {name: agent, **{fixed: fixed for fixed in FIXED_POLICIES}}
        best, winner = name, self._play(self.scenario, name, agent)
        passes = {name: winner.record}
        for policy in FIXED_POLICIES:
            played = self._play(self.scenario, policy, policy)
            passes[policy] = played.record
            if _last_validation(played.record) > _last_validation(winner.record):
                best, winner = policy, played

        model = self._model(winner)
        if self.scenario.final is not self.scenario:
            for record in passes.values():  # they were trained on fewer rows
                record.test_accuracy = [None] * len(self.scenario)
                record.accuracy_matrix = [[None] * len(row) for row in record.accuracy_matrix]
            for policy in dict.fromkeys([name, best, "reset"]):
                played = self._refit(policy, policies[policy], passes[policy])
                passes[policy] = played.record
                model = self._model(played, winner) if policy == best else model
        scratch = passes["reset"]
        if self.budget is not None:  # under it, `reset` soon acts as `protect`
            scratch = replace(self, budget=None)._play(self.scenario.final, "reset", "reset").record
        for record in passes.values():
            record.from_scratch = scratch.when_learned
        return Outcome(best, model, passes)

    def beside_fast(self, outcome: Outcome, builds_model: bool) -> Outcome:
        """With what `fast` scores on the same stream, and with its model if it `builds_model`."""
        own = self.scenario.learner
        reading = {n: own.recipe.values()[n] for n in ("input", "max_tokens", "trainable_layers")}
        recipe = get_recipe(FAST, **reading if builds_model else {})
        if recipe == own.recipe and self.budget is None and not own.featurizer.projections:
            return outcome
        learner = replace(own, recipe=recipe)
        if recipe.encoding != own.featurizer.encoding or own.featurizer.projections:
            learner = Learner.of(own.encoder, recipe, own.device, own.featurizer.cache)
        fast = replace(self, scenario=Scenario(self.scenario.stream, learner), budget=None)
        encode(fast.scenario, self.bars)
        played = fast._play(fast.scenario, FAST, recipe.actions)
        unfitted = played
        if fast.scenario.final is not fast.scenario:
            played = fast._refit(FAST, recipe.actions, played.record)
        model = self._model(played, unfitted)
        outcome = replace(outcome, passes=outcome.passes | {FAST: played.record})
        return replace(outcome, policy=FAST, model=model) if builds_model else outcome

    def _refit(self, name: str, policy: Policy, earlier: Pass) -> Playthrough:
        """A pass that trains on the validation rows too, and so takes the `earlier` scores."""
        played = self._play(self.scenario.final, name, policy)
        played.record.validation_accuracy = earlier.validation_accuracy
        return played

    def _model(self, played: Playthrough, unfitted: Playthrough | None = None) -> RelationExtractor:
        return played.scenario.model(played.state, self.seed, unfitted and unfitted.state)

    def _play(self, scenario: Scenario, name: str, policy: Policy) -> Playthrough:
        played = Playthrough(scenario, self.seed, self.budget, ("validation", "test"))
        # A longer search gives another agent, whose passes must start afresh.
        steps = policy.num_timesteps if isinstance(policy, BaseAlgorithm) else 0
        folder = self.folder / f"{name}-{steps}-{scenario.refit}-{self.budget}"
        if model_folder.holds_model(folder):
            saved = model_folder.read(folder)
            played.state = unpack(scenario.learner, saved.description["state"], saved.tensors)
            played.record = Pass(**saved.description["pass"])
        text = f"{'final pass' if scenario.refit else 'pass'} under {name}"
        bar = self.bars.add_task(text, total=len(scenario), completed=played.state.tasks)

        def after_task(played: Playthrough) -> None:
            if scenario.learner.recipe.trainable_layers:
                description, tensors = pack(scenario.learner, played.state)
                content = {"state": description, "pass": asdict(played.record)}
                model_folder.write(folder, content, tensors, based_on=None)
            self.bars.advance(bar)

        return run_pass(played, policy, after_task)


def _last_validation(record: Pass) -> float:
    return cast(float, record.validation_accuracy[-1])
