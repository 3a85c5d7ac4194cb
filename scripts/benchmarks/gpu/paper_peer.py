"""The paper recipe's network and training, as one would write them with transformers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from ....task_nets import RECIPES, Encoder
from ....task_nets.encoders.stack import longest_first
from ....task_nets.encoders.tokenization import Sentence
from ....task_nets.hardware import autocast, send
from ....task_nets.strategies.exemplar_replay.strategy import ExemplarReplay
from ..speed.peers import padded, pretrained

PAPER = ExemplarReplay()
SCORING_BATCH = 512


class PaperPeer(nn.Module):
    """With sdpa attention, fused Adam, and bf16 autocast wherever we use it."""

    def __init__(self, encoder: Encoder, device: torch.device, relations: int) -> None:
        super().__init__()
        self.bert, self.device = pretrained(encoder, device), device
        self.bert.resize_token_embeddings(len(encoder.embeddings.words) + 4, mean_resizing=False)
        widths = [3 * encoder.width, *RECIPES["paper"].widths]
        layers = [nn.Sequential(nn.Linear(*pair), nn.GELU()) for pair in pairwise(widths)]
        self.head = nn.Sequential(*layers, nn.Linear(widths[-1], relations)).to(device)

    def forward(self, batch: Sequence[Sentence]) -> Tensor:
        """(sentences, relations), from the first token and the two opening markers."""
        places = torch.tensor([(0, s.landmarks.head_start, s.landmarks.tail_start) for s in batch])
        rows = torch.arange(len(batch), device=self.device)[:, None]
        with autocast(self.device):
            states = self.bert(**padded(self.bert, batch)).last_hidden_state
            return self.head(states[rows, send(places, self.device)].flatten(1)).float()

    def fit(self, sentences: Sequence[Sentence], labels: Tensor, epochs: int) -> None:
        optimizer = torch.optim.Adam(self.train().parameters(), PAPER.learning_rate, fused=True)
        for _ in range(epochs):
            for batch in torch.randperm(len(sentences)).split(PAPER.batch_size):
                logits = self([sentences[index] for index in batch.tolist()])
                nn.functional.cross_entropy(logits, send(labels[batch], self.device)).backward()
                optimizer.step()
                optimizer.zero_grad()

    @torch.no_grad()
    def score(self, sentences: Sequence[Sentence]) -> None:
        ordered = [sentences[index] for index in longest_first(sentences, range(len(sentences)))]
        for start in range(0, len(ordered), SCORING_BATCH):
            self.eval()(ordered[start : start + SCORING_BATCH]).cpu()
