"""The engine's constants. They are one object so that a benchmark can vary them; users never need to."""

from dataclasses import dataclass, field
from pathlib import Path

from rtbss.tracking.constants import Constants


@dataclass(frozen=True)
class Tuning:
    tracking: Constants = field(default_factory=Constants)

    # The speech model
    weights: Path | None = None  # of the talker network, in place of those that ship
    kept_steps: int = 1  # for which its inputs are kept, for training
    presence_doubt: float = 0.1  # added to the background's prior
    background_weight: float = 0.5  # in the masks, over the strongest talker's

    # The cACGMM
    prior_frames: float = 5.0  # the weight of the direct-path prior
    prior_growth: float = 1.5  # with the number of microphones, from four
    prior_blur: float = 0.55  # its diffuse part, relative to the direct sound
    prior_white: float = 0.05  # its part that no two microphones share, relative to the diffuse one
    memory_seconds: float = 14.0  # of a source's own speech
    noise_seconds: float = 10.0  # the background's memory
    memory_growth: float = 0.9  # a young source remembers this share of its life, as its first masks were poor
    birth_doubt_seconds: float = 15.0  # a birth discards most of a model younger than this
    balance: float = 0.45  # for each talker, up to four: the power of the ratio of usual shares that favours the softer
    replays: int = 2  # past segments that are looked at again with each new one
    replay_seconds: float = 8.0
    motion_forgetting: float = 10.0  # for each radian by which a bin's phase has moved

    # ARD
    ard: bool = True
    ard_rounds: int = 3
    ard_bins: float = 30.0  # how many independent bins a frame counts as
    ard_shape: float = 5.0
    active_share: float = 0.1  # of a frame's bins, at which a source is as likely to sound as not

    # The local Gaussian model
    refined_hertz: float = 2500.0
    renewal: float = 0.3
    step: float = 0.8
    damping: float = 2.0  # in frames
    damping_growth: float = 0.5  # frames, for each second of a class's memory
    shrink: float = 0.04  # towards the prior, over one memory

    # Filters
    filter_prior: float = 0.12  # segments' worth of all the power, for a class that has seen none
    silent_weight: float = 0.1  # of a silent source's covariance in the others' filters
    ica: float = 0.35  # the part of the interference that is measured rather than modelled
    ica_floor: float = 0.015  # of a point's power, under each source's variance
    causal_pull: float = 0.3  # rho
    causal_leak: float = 0.8
