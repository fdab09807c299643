"""BERT on `[CLS] sentence [SEP] aspect [SEP]`, with a linear layer on the first token."""

from collections.abc import Sequence

from torch import nn

from absa_ray.models.base import Assets, Model, Output
from absa_ray.models.baselines.on_pairs import PairConfig, Pairs, collate_pairs, encode_pairs
from absa_ray.models.encoders.word_encoder import Tokens, WordEncoder
from absa_ray.text.windows import Window


class BertPair(Model[PairConfig, list[Tokens], Pairs]):
    config_class = PairConfig
    allows_working_copies = True

    def __init__(self, config: PairConfig, labels: Sequence[str], assets: Assets) -> None:
        super().__init__(config, labels, assets)
        self.encoder = WordEncoder(config, assets)
        self.classifier = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(self.encoder.size, len(labels)))

    @classmethod
    def gather(cls, config: PairConfig, train: Sequence[Window]) -> Assets:
        return WordEncoder.gather(config)

    def featurize(self, window: Window) -> list[Tokens]:
        return self.encoder.featurize_pairs(window)

    def collate(self, features: Sequence[list[Tokens]]) -> Pairs:
        return collate_pairs(self.encoder, features)

    def forward(self, batch: Pairs, explain: bool = False) -> Output:
        return Output(self.classifier(encode_pairs(self.encoder, batch)[0]))
