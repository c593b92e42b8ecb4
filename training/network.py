"""`rtbss.speech.network` in PyTorch, and the loop that fits any of the networks."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rtbss.speech.bands import BANDS

_DROPOUT = 0.12


def _thinned(values: Tensor, training: bool) -> Tensor:
    """Dropout on (frames, batch, units), with one mask for all frames."""
    return values * nn.functional.dropout(torch.ones(values.shape[1:]), _DROPOUT, training)


def warped(record: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`record` (..., BANDS) with its bands stretched and shifted, as another voice or room might give them."""
    bands = np.arange(BANDS) * rng.uniform(0.88, 1.12) + rng.uniform(-1.5, 1.5) + rng.normal(0, 0.25, BANDS)
    return record.take(np.abs(BANDS - 1 - np.abs(BANDS - 1 - bands.round().astype(int))), -1, mode="clip")


class BandNetwork(nn.Module):
    """Of the `features` of each band, the first `wide` also go to the GRU. `outputs` are a band's and a frame's."""

    def __init__(
        self, features: int, wide: int, hidden: int, context: int, units: tuple[int, int], outputs: tuple[int, int]
    ):
        super().__init__()
        self.wide = wide
        self.entry, self.gru = nn.Linear(wide * BANDS, hidden), nn.GRU(hidden, hidden)
        self.context, self.frame = nn.Linear(hidden, context * BANDS), nn.Linear(hidden, outputs[1])
        self.first, self.first_bias = (
            nn.Linear(features + context, units[0], False),
            nn.Parameter(torch.zeros(BANDS, units[0])),
        )
        self.second, self.last = nn.Linear(*units), nn.Linear(units[1], outputs[0])

    def forward(self, features: Tensor, kept: slice = slice(None)) -> tuple[Tensor, Tensor]:
        """(frames, batch, features, BANDS) to logits: (`kept`, batch, BANDS, outputs) and (frames, batch, outputs)."""
        # Left alone, these layers would learn the scenes by heart.
        entered = self.entry(_thinned(features[:, :, : self.wide].flatten(2), self.training)).relu()
        state = _thinned(self.gru(entered)[0], self.training)
        bands = torch.cat([features[kept], self.context(state[kept]).unflatten(2, (-1, BANDS))], 2).transpose(2, 3)
        bands = self.second((self.first(bands.contiguous()) + self.first_bias).relu_()).relu_()
        return self.last(bands), self.frame(state)

    def arrays(self) -> dict[str, Tensor]:
        gru, arrays = self.gru, {"first": self.first.weight, "first_bias": self.first_bias.T}
        arrays |= {"gates": gru.weight_ih_l0, "gates_bias": gru.bias_ih_l0}
        arrays |= {"recurrent": gru.weight_hh_l0, "recurrent_bias": gru.bias_hh_l0}
        for name in "entry", "context", "frame", "second", "last":
            arrays |= {name: getattr(self, name).weight, f"{name}_bias": getattr(self, name).bias}
        return arrays


def save(arrays: dict[str, Tensor], file: Path) -> None:
    draft = file.with_suffix(".new.npz")
    np.savez(draft, **{name: array.detach().numpy().astype(np.float16) for name, array in arrays.items()})
    draft.replace(file)


def load(file: Path) -> dict[str, Tensor]:
    with np.load(file, allow_pickle=False) as stored:
        return {name: torch.from_numpy(stored[name]).float() for name in stored}


def fit(
    model: nn.Module,
    loss: Callable[[np.random.Generator], Tensor],
    steps: int,
    checkpoint: Path,
    seed: int,
    rate: float = 3e-3,
) -> None:
    """Go on from `checkpoint`, if there is one. Step n is drawn from (`seed`, n), so a restart changes nothing."""
    torch.set_flush_denormal(True)
    matrices = [p for name, p in model.named_parameters() if p.ndim == 2 and min(p.shape) >= 16 and "bias" not in name]
    rest = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    optimisers = [_Orthogonal(matrices, rate), torch.optim.AdamW(rest, rate, (0.9, 0.98), weight_decay=0)]
    done = _restore(checkpoint, model, optimisers) if checkpoint.exists() else 0
    losses, began = [], time.process_time()
    for step in range(done, steps):
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = rate * min((step + 1) / 30, 1, 0.02 + (steps - step) / (0.6 * steps))
        torch.manual_seed(seed * 2**32 + step)
        model.zero_grad()
        value = loss(np.random.default_rng([seed, step]))
        value.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
        losses.append(value.item())
        if (step + 1) % 200 == 0 or step + 1 == steps:
            _store(checkpoint, model, optimisers, step + 1)
            minutes = (time.process_time() - began) / 60
            print(
                f"{checkpoint.stem}: step {step + 1} of {steps}, loss {np.mean(losses):.4f}, {minutes:.1f} min",
                flush=True,
            )
            losses = []


class _Orthogonal(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024): momentum, made nearly orthogonal. PyTorch's own needs bfloat16 to be fast."""

    def __init__(self, matrices: list[nn.Parameter], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:
        rate = self.param_groups[0]["lr"]
        for matrix in self.param_groups[0]["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.07)
            tall = matrix.shape[0] > matrix.shape[1]
            update = matrix.grad.lerp(momentum, 0.93)
            update = (update.T if tall else update) / (update.norm() + 1e-12)
            for _ in range(5):  # Newton-Schulz
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            matrix.mul_(1 - 0.15 * rate).sub_(update.T if tall else update, alpha=0.2 * rate * max(matrix.shape) ** 0.5)


def _store(file: Path, model: nn.Module, optimisers: list[torch.optim.Optimizer], step: int) -> None:
    arrays = {f"model {name}": value.numpy() for name, value in model.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            arrays |= {f"{number} {index} {name}": value.numpy() for name, value in state.items()}
    np.savez(file.with_suffix(".new.npz"), step=step, **arrays)
    file.with_suffix(".new.npz").replace(file)


def _restore(file: Path, model: nn.Module, optimisers: list[torch.optim.Optimizer]) -> int:
    with np.load(file, allow_pickle=False) as stored:
        arrays = {tuple(name.split()): torch.from_numpy(stored[name]) for name in stored}
    model.load_state_dict({key[1]: value for key, value in arrays.items() if key[0] == "model"})
    for number, optimiser in enumerate(optimisers):
        whole = optimiser.state_dict()
        for key, value in arrays.items():
            if key[0] == str(number):
                whole["state"].setdefault(int(key[1]), {})[key[2]] = value
        optimiser.load_state_dict(whole)
    return int(arrays["step",])
