"""The time that `extract` takes beside its tagger, and its memory."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from ....corpora import Document, sentence_spans
from ....task_nets import RelationExtractor, TrainingError
from ....task_nets.encoders.loading.hub import fetched
from ....task_nets.extraction.tagger import Tagger
from ...cli import PROGRAM
from ...train.estimate import seconds_of
from ..scale import peak_megabytes
from .options import Documents
from .teaching import Figures

BATCH, ROUNDS = 32, 2
TAUGHT_FOR_MEMORY = 100


def times(model: RelationExtractor, scored: Sequence[Document], tagger: Tagger) -> Figures:
    """Without loading. transformers gets the sentences sorted by length, which suits it best."""
    import transformers as hf

    def load(**source: Any) -> Any:
        name, source = tagger.name, source | {"trust_remote_code": False}
        return hf.TokenClassificationPipeline(
            model=hf.AutoModelForTokenClassification.from_pretrained(name, **source),
            tokenizer=hf.AutoTokenizer.from_pretrained(name, **source),
            aggregation_strategy="simple",
            batch_size=BATCH,
            device=tagger.device,
        )

    peer, texts = fetched(tagger.name, load), [each.text for each in scored]
    sentences = sorted((text[a:b] for text in texts for a, b in sentence_spans(text)), key=len)
    contenders: dict[str, Callable[[slice], object]] = {
        "transformers' pipeline, tagging only": lambda some: peer(sentences[some]),
        "our tagger": lambda some: list(tagger.entities(sentences[some])),
        "extract": lambda some: list(model.extract(texts[some], ner=tagger.name)),
    }
    for work in contenders.values():
        work(slice(BATCH))
    rounds = [
        [seconds_of(partial(work, slice(None)), tagger.device) for work in contenders.values()]
        for _ in range(ROUNDS)
    ]
    best = list(map(min, zip(*rounds, strict=True)))
    return [
        {
            "what": what,
            "sentences": len(sentences),
            "seconds": s,
            "% of the first": 100 * s / best[0],
        }
        for what, s in zip(contenders, best, strict=True)
    ]


def memory(settings: Documents, train: Sequence[Document]) -> Figures:
    """Of the whole command, on documents that have their entities and all differ."""
    model, figures = RelationExtractor(settings.memory_encoder, device=settings.device), []
    model.learn(train[:TAUGHT_FOR_MEMORY])
    with tempfile.TemporaryDirectory() as scratch:
        model.save(folder := Path(scratch, "model"))
        for count in settings.memory_documents:
            with (file := Path(scratch, "documents.jsonl")).open("w") as lines:
                for number, each in enumerate(islice(cycle(train), count)):
                    entities = list(map(asdict, each.entities or ()))
                    row = {"text": f"{each.text} ({number})", "entities": entities}
                    print(json.dumps(row), file=lines)
            command = [*PROGRAM, "extract", folder, file, "--device", settings.device]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                figures.append({"documents": count, "peak MB": peak_megabytes(process)})
            if process.returncode:
                raise TrainingError(f"`continual-re extract` failed on {count} documents.")
    return figures
