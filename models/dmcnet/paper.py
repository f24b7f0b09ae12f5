"""DMCNet as the paper draws it (section 3, Figure 2), with a head over all outcomes of a visit.

Two departures. A tier's threshold and discount codes are kept side by side, since their product would leave only the
smaller amount. And one softmax runs over no order, a plain order and every tier, so that the chances sum to one.
Shapes: S exposures, V visits, T tiers, P pairs of a visit and a target tier.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from liftworks.models.dmcnet.batch import FIRST_TIER, NO_ORDER, Batch, Outcomes, Revenue, TierTensors
from liftworks.models.dmcnet.config import DMCNetConfig
from liftworks.models.dmcnet.features import AGE_BANDS, Encoder
from liftworks.models.dmcnet.history import CUSTOMER_FEATURES
from liftworks.models.dmcnet.network import LogKind, Trainable

STEPS = 500  # of the isotonic code
ID_WIDTH, MENU_WIDTH = 8, 32
ID_DROPOUT = 0.3  # ids are often hidden in training, so that the unknown slot is learned too
MAX_SPARSE = 100  # rarer categories and genders share slots, leaving most of the 500 to the dense part
BATCH_SIZE, SAMPLED_CUSTOMERS = 512, 16


def isotonic(amounts: Tensor, step: Tensor | float) -> Tensor:
    """The thermometer code: a one for each whole step in the amount, then the remainder, then zeros."""
    return ((amounts / step)[..., None] - torch.arange(STEPS, device=amounts.device)).clamp(0, 1)


def three_layers(inputs: int, width: int, outputs: int, dropout: float) -> nn.Module:
    sizes = pairwise([inputs, width, width, outputs])
    return nn.Sequential(*(part for size in sizes for part in (nn.Linear(*size), nn.SiLU(), nn.Dropout(dropout))))[:-1]


class OtherTiers(nn.Module):
    """The paper's DMC embedding: the tiers shown beside the target, through an LSTM and attention."""

    def __init__(self, attention: bool) -> None:
        super().__init__()
        self.codes = nn.Linear(2 * STEPS, MENU_WIDTH)
        self.lstm = nn.LSTM(MENU_WIDTH, MENU_WIDTH, batch_first=True)
        self.attention = nn.MultiheadAttention(MENU_WIDTH, 4, batch_first=True) if attention else None
        self.layers = three_layers(MENU_WIDTH, MENU_WIDTH, MENU_WIDTH, 0.0)

    def forward(self, tiers: TierTensors, step: Tensor) -> Tensor:
        """(S, 1 + T, width): first the whole menu, then the menu without each tier. No customer enters it."""
        count, width = tiers.shown.shape
        hidden = torch.eye(1 + width, dtype=torch.bool, device=step.device)[:, 1:]
        present = (tiers.shown[:, None] & ~hidden).flatten(0, 1)
        wanted = present.any(1) & nn.functional.pad(tiers.shown, (1, 0), value=True).flatten()
        embedding = step.new_zeros(len(present), MENU_WIDTH)
        if wanted.any():
            codes = self.codes(torch.cat([isotonic(tiers.thresholds, step), isotonic(tiers.discounts, step)], -1))
            present, order = present[wanted].sort(dim=1, descending=True, stable=True)  # padding goes last
            states, _ = self.lstm(codes[wanted.nonzero() // (1 + width), order])
            if self.attention:
                states, _ = self.attention(states, states, states, key_padding_mask=~present, need_weights=False)
            embedding[wanted] = self.layers((states * present[..., None]).sum(1) / present.sum(1, keepdim=True))
        return embedding.view(count, 1 + width, -1)


class PaperNetwork(Trainable):
    step: Tensor
    calibration: Tensor

    def __init__(self, encoder: Encoder, config: DMCNetConfig, kind: LogKind) -> None:
        super().__init__()
        self.kind, self.unit, self.shrinkage = kind, encoder.unit, config.shrinkage
        self.register_buffer("step", torch.tensor(encoder.ceiling / STEPS))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0, 0.0]))  # slope; shifts of plain orders and tiers

        sizes = [encoder.size(name) for name in ("shop", "city", "customer")]
        sizes += [len(words) + 1 for words in encoder.words.values()]
        self.ids = nn.ModuleList(nn.Embedding.from_pretrained(torch.zeros(size, ID_WIDTH), False) for size in sizes)
        self.sparse = [min(size, MAX_SPARSE) for size in (encoder.size("category"), AGE_BANDS, encoder.size("gender"))]
        dense = len(sizes) * ID_WIDTH + 7 + CUSTOMER_FEATURES + encoder.numbers + 4
        self.dense = three_layers(dense, config.width, STEPS - sum(self.sparse), config.dropout)
        self.others = None if config.variant == "paper-no-lstm" else OtherTiers(config.variant == "paper")
        joined = 2 * STEPS + (MENU_WIDTH if self.others else 0)
        self.top = three_layers(joined, config.width, config.width, config.dropout)
        self.head = nn.Linear(config.width, 2)  # the outcome's logit, and its expected basket

    def forward(self, batch: Batch) -> Outcomes:
        logits, baskets = self._all_outcomes(batch)
        return Outcomes(self._calibrated(logits).softmax(1), baskets)

    def triggers(self, batch: Batch) -> Tensor:
        if self.kind == "offers":
            return self._calibrated(self._logits(batch)).softmax(1)[:, FIRST_TIER]
        return super().triggers(batch)

    def loss(self, batch: Batch) -> Tensor:
        labels, weights = self._labels(batch), batch.exposures.weight[batch.visits.exposure]
        if self.kind == "offers":
            return weights @ nn.functional.cross_entropy(self._logits(batch), labels, reduction="none")
        logits, baskets = self._all_outcomes(batch)
        scale = batch.exposures.scale[batch.visits.exposure]
        # The Poisson loss is least at the mean, as squared error is, but one huge basket sways it less.
        expected = baskets.gather(1, labels[:, None])[:, 0] / scale + 1e-6
        missed = (expected - batch.visits.basket.nan_to_num() / scale * expected.log()) * (labels != NO_ORDER)
        return weights @ (nn.functional.cross_entropy(logits, labels, reduction="none") + 4 * missed)

    def penalty(self) -> Tensor:
        return self.shrinkage * 10 * torch.stack([table.square().sum() for table in self.ids.parameters()]).sum()

    def split(self, batch: Batch, shuffle: bool) -> list[Tensor]:
        count = len(batch.visits.exposure)
        return list((torch.randperm if shuffle else torch.arange)(count).tensor_split(-(-count // BATCH_SIZE)))

    def minibatch(self, batch: Batch, rows: Tensor) -> Batch:
        return batch.of_visits(rows)

    def calibrate(self, recent: Batch) -> None:
        """Platt scaling, held near the identity when there are few rows."""
        with torch.no_grad():
            parts = [self.minibatch(recent, rows) for rows in self.split(recent, shuffle=False)]
            logits, labels = torch.cat([self._logits(part) for part in parts]), self._labels(recent)
        identity = torch.tensor([1.0, 0.0, 0.0])
        self.calibration = identity.clone().requires_grad_()
        optimiser = torch.optim.LBFGS([self.calibration], max_iter=50, line_search_fn="strong_wolfe")

        def closure() -> Tensor:
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(self._calibrated(logits), labels)
            loss = loss + 5 * (self.calibration - identity).square().sum() / len(labels)
            loss.backward()
            return loss

        optimiser.step(closure)
        self.calibration = self.calibration.detach()

    def at_shop(self, audience: Batch, weights: Tensor) -> Callable[[TierTensors], Revenue]:
        # Every customer costs a pass through the network, so a systematic sample stands for the audience.
        marks = (torch.arange(SAMPLED_CUSTOMERS) + 0.5) / SAMPLED_CUSTOMERS
        sample = torch.searchsorted(weights.cumsum(0), marks * weights.sum())

        def revenue(tiers: TierTensors) -> Revenue:
            menus = torch.arange(len(tiers.shown))
            exposures = audience.exposures.take(torch.zeros_like(menus))._replace(**tiers._asdict())
            visits = audience.visits.take(sample.repeat(len(menus)))
            chances, baskets = self(Batch(exposures, visits._replace(exposure=menus.repeat_interleave(len(sample)))))
            chances, gross = (part.view(len(menus), len(sample), -1).mean(1) for part in (chances, chances * baskets))
            paid = tiers.rewards.on((gross / chances.clamp(min=1e-12))[:, FIRST_TIER:])
            return Revenue(1 - chances[:, NO_ORDER], gross.sum(1), (chances[:, FIRST_TIER:] * paid).sum(1))

        return revenue

    def _score(self, batch: Batch, visit: Tensor, slot: Tensor) -> tuple[Tensor, Tensor]:
        """(P,) twice: the logit and basket of each pair. Slot 0 is a plain order; slot 1 + j is tier j."""
        exposures, visits = batch.exposures, batch.visits.take(visit)
        exposure, scale = visits.exposure, exposures.scale[visits.exposure]
        threshold, discount = (nn.functional.pad(part, (1, 0))[exposure, slot] for part in exposures.tiers[:2])

        ids = torch.column_stack([exposures.shop[exposure], exposures.city[exposure], visits.customer, visits.words])
        if self.training:
            ids = ids * (torch.rand(len(batch.visits.exposure), ids.shape[1], device=ids.device) > ID_DROPOUT)[visit]
        amounts = [(threshold / scale).log1p(), (10 * discount / scale).log1p(), slot > 0]
        amounts.append((5 * discount / threshold.clamp(min=1)).clamp(max=5))
        dense = [table(column) for table, column in zip(self.ids, ids.T, strict=True)]
        dense += [nn.functional.one_hot(visits.weekday, 7), visits.history, visits.numbers, torch.stack(amounts, 1)]
        sparse = zip((exposures.category[exposure], visits.age, visits.gender), self.sparse, strict=True)
        vector = torch.cat([self.dense(torch.cat(dense, 1)), *(nn.functional.one_hot(x % n, n) for x, n in sparse)], 1)

        # A plain order has no target to mask the vector, and sees all of it.
        codes = [isotonic(torch.where(slot > 0, threshold, torch.inf), self.step), isotonic(discount, self.step)]
        joined = [vector * code for code in codes]
        if self.others:
            joined.append(self.others(exposures.tiers, self.step)[exposure, slot])
        logit, excess = self.head(self.top(torch.cat(joined, 1))).unbind(1)
        return logit, threshold + scale * nn.functional.softplus(excess)

    def _all_outcomes(self, batch: Batch) -> tuple[Tensor, Tensor]:
        possible = nn.functional.pad(batch.exposures.shown[batch.visits.exposure], (1, 0), value=True)
        logit, basket = self._score(batch, *possible.nonzero().T)
        logits = logit.new_full(possible.shape, -1e4).masked_scatter(possible, logit)
        baskets = basket.new_zeros(possible.shape).masked_scatter(possible, basket)
        no_order = -1e4 if self.kind == "orders" else 0.0
        return nn.functional.pad(logits, (1, 0), value=no_order), nn.functional.pad(baskets, (1, 0))

    def _logits(self, batch: Batch) -> Tensor:
        """An offers log tells only whether each row's own tier was used: the paper's two-way softmax."""
        if self.kind != "offers":
            return self._all_outcomes(batch)[0]
        target = batch.visits.target
        logit, _ = self._score(batch, torch.arange(len(target), device=target.device), 1 + target)
        return torch.stack([torch.zeros_like(logit), torch.full_like(logit, -1e4), logit - 2], 1)

    def _labels(self, batch: Batch) -> Tensor:
        return FIRST_TIER * batch.visits.triggered.long() if self.kind == "offers" else batch.outcomes()

    def _calibrated(self, logits: Tensor) -> Tensor:
        slope, plain, tier = self.calibration
        return slope * logits + torch.cat([plain.new_zeros(1), plain[None], tier.expand(logits.shape[1] - FIRST_TIER)])
