"""`continual-re benchmark few-shot`: IncreProtoNet's protocol, and the continual few-shot one."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property, partial
from statistics import fmean, stdev
from typing import Any, cast

from rich.progress import Progress

from ....corpora import fewrel_relations, load_fewrel
from ....corpora.streams.few_shot import (
    CONTINUAL_RUNS,
    continual_few_shot,
    read_relation_split,
    split_relations,
)
from ....corpora.streams.fewrel import TEST, VALIDATION
from ....task_nets import (
    DEFAULT_ENCODER,
    RECIPES,
    FeatureCache,
    Learner,
    ProtoSettings,
    SettingError,
    load_encoder,
    pick_device,
)
from ....task_nets.encoders.featurizer import Featurizer
from ....task_nets.encoders.inputs import Inputs, join
from ....task_nets.encoders.rows import Rows
from ....task_nets.increprotonet.token_layers import BertTokens
from ...environments import assigned
from ...outputs import write_json
from ...terminal import progress_bars, say, show_table
from ..options import FewShot
from ..parts import parts_in
from .methods import VARIANTS, BaseModel, default_method
from .plots import plot_embeddings
from .protocol import Layout, Method, score

SHOTS = (1, 5)
type Scores = dict[str, dict[str, Any]]


def few_shot(settings: FewShot) -> None:
    if settings.episodes < 2:
        raise SettingError(f"--episodes must be at least 2, not {settings.episodes}.")
    with progress_bars() as bars:
        benchmark = Benchmark(settings, bars)
        with parts_in(settings.out, asdict(settings) | {"out": None, "methods": None}) as parts:
            scores: Scores = {}
            for name in settings.methods:
                scores |= parts.get(name, getattr(benchmark, name))
            continual = None
            if "default" in settings.methods:
                continual = parts.get("continual", benchmark.continual)
    report = {"incremental": scores, "continual": continual, "settings": parts.settings}
    write_json(settings.out / "few-shot.json", report | {"relations": asdict(benchmark.split)})
    for shots in SHOTS:
        show_table(
            f"{shots}-shot accuracy over {settings.episodes} {settings.stage} episodes, ± 95%",
            ("method", "base", "novel", "both"),
            [
                (name, *(f"{mean:.1f} ± {half:.1f}" for mean, half in by[str(shots)].values()))
                for name, by in scores.items()
            ],
        )
    if continual:
        last = [run[-1] for run in continual]
        say(f"Continual few-shot, after task 8: {fmean(last):.1f} ± {stdev(last):.1f} (six orders)")


class Benchmark:
    """FewRel's rows, numbered once, and a method for each part of the benchmark."""

    def __init__(self, settings: FewShot, bars: Progress) -> None:
        self.settings, self.bars = settings, bars
        self.proto_settings = ProtoSettings().changed(**assigned(settings.set))
        self.relations = relations = list(fewrel_relations())
        self.split = split_relations(relations, settings.seed)
        if settings.relations:
            self.split = read_relation_split(settings.relations, relations)
        encoder, device = (
            load_encoder(settings.encoder or DEFAULT_ENCODER),
            pick_device(settings.device),
        )
        self.learner = Learner.of(encoder, RECIPES["fast"], device, FeatureCache())
        self.tokens = BertTokens(encoder, settings.trainable_layers, device, FeatureCache())

        # Read as the continual protocol reads them, the rows share its entries in the cache.
        self.chunks = [
            rows for t in load_fewrel().tasks for rows in (t.train, t.validation, t.test)
        ]
        self.examples = tuple(example for chunk in self.chunks for example in chunk)
        self.numbers = Rows(self.examples, []).groups()
        self.layout = Layout.of(self.numbers, self.split)
        self.stage = getattr(self.layout, settings.stage)

    def default(self) -> Scores:
        method = default_method(self.learner, self.rows, self.layout, self.settings.seed)
        return self._scores("default", lambda shots: method)

    def continual(self) -> list[list[float]]:
        """Per order, the accuracy after each task, on all relations seen."""
        runs, learner = [], self.learner
        scored = TEST if self.settings.stage == "test" else VALIDATION
        for run in self.bars.track(range(CONTINUAL_RUNS), description="continual few-shot"):
            state, seen, accuracies = learner.start(), [], []
            for task in continual_few_shot(self.relations, run):
                train = [self.numbers[name][row] for name, rows in task.items() for row in rows]
                prepared = learner.prepare(state, self.rows.take(train))
                state = learner.learn(state, prepared, None, run)
                seen += [row for name in task for row in self.numbers[name][scored]]
                accuracies.append(100 * state.count_right(self.rows.take(seen)) / len(seen))
            runs.append(accuracies)
        return runs

    def increprotonet(self) -> Scores:
        model = self._base_model(cosine=False)
        scores = self._scores("DeepProtoNet", lambda shots: model.nearest(model.learned))
        scores |= self._scores("ProtoNet (incremental)", lambda shots: model.nearest(model.means))
        pictures = {}

        def trained(name: str, shots: int) -> Method:
            changes = VARIANTS[name] | {"shots": shots}
            novel = model.embed(model.phase_two(**changes), self.stage)
            align = replace(self.proto_settings, **changes).align
            pictures[name] = model.picture(self.stage, novel, align)
            return model.merged(novel, align)

        for name in VARIANTS:
            scores |= self._scores(name, partial(trained, name))
        names = [str(self.examples[row].relation) for row in model.pictured(self.stage)[:, 0]]
        plain = {"the base network alone": model.points[model.pictured(self.stage)].cpu()}
        plot_embeddings(plain, names, self.settings.out / "figure-1.png")
        plot_embeddings(dict(reversed(pictures.items())), names, self.settings.out / "figure-3.png")
        return scores

    def imprint(self) -> Scores:
        model = self._base_model(cosine=True)
        return self._scores("Imprint", lambda shots: model.imprint)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.examples, self._read(self.learner.featurizer))

    def _read(self, featurizer: Featurizer) -> Inputs:
        bar = self.bars.add_task("encoding sentences", total=len(self.examples))
        return join(
            [featurizer.read(rows, partial(self.bars.advance, bar)).inputs for rows in self.chunks]
        )

    def _base_model(self, cosine: bool) -> BaseModel:
        sentences = cast(list[Any], self._read(self.tokens.featurizer))
        seed = self.settings.seed
        return BaseModel(self.tokens, sentences, self.layout, self.proto_settings, seed, cosine)

    def _scores(self, name: str, method_for: Callable[[int], Method]) -> Scores:
        count, seed = self.settings.episodes, self.settings.seed
        return {
            name: {
                str(shots): score(method_for(shots), self.stage, shots, count, seed)
                for shots in self.bars.track(SHOTS, description=name)
            }
        }
