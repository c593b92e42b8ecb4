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
    presence_doubt: float = 0.5  # added to the background's prior
    background_weight: float = 0.6  # in the masks, over the strongest talker's

    # The cACGMM
    prior_frames: float = 4.0  # the weight of the direct-path prior
    prior_growth: float = 1.9  # with the number of microphones, from four
    prior_blur: float = 0.5  # its diffuse part, relative to the direct sound
    prior_white: float = 0.008  # its part that no two microphones share, relative to the diffuse one
    memory_seconds: float = 28.0  # of a source's own speech
    noise_seconds: float = 8.0  # the background's memory
    memory_growth: float = 0.85  # a young source remembers this share of its life, as its first masks were poor
    birth_doubt_seconds: float = 8.0  # a birth discards most of a model younger than this
    balance: float = 1.0  # a soft talker's masks gain (loudest's share / own) ** (this * talkers, up to 4)
    motion_forgetting: float = 7.5  # for each radian by which a bin's phase has moved
    walking_speed: float = 15e-6  # seconds of delay a second, from which a talker is not smoothed, nor air skipped

    # ARD
    ard: bool = True
    ard_rounds: int = 3
    ard_bins: float = 20.0  # how many independent bins a frame counts as
    ard_shape: float = 3.0
    active_share: float = 0.055  # of a frame's bins, at which a source is as likely to sound as not

    # The local Gaussian model
    refined_hertz: float = 2500.0
    replays: int = 24  # past frames that are looked at again with each segment
    settled_replays: int = 12  # the same, once every class that sounds is still and has sounded for `settled_seconds`
    settled_seconds: float = 5.0
    replay_seconds: float = 8.0
    mask_weight: float = 0.5  # in a frame's first variances, against the speech model's outputs
    unseen_share: float = 0.006  # of the past frames' power, with which a new class starts
    least_sounding: float = 0.075  # the share of the frames in which a class must sound, for its covariance to move
    step: float = 1.15
    damping: float = 0.8  # in frames
    damping_growth: float = 0.08  # frames, for each second of a class's memory
    shrink: float = 0.02  # towards the prior, over one memory

    # The smoother
    smoothed_hertz: float = 8000.0
    smoothing_seconds: float = 16.0  # its memory
    smoothing_replays: int = 24
    smoothing_rounds: int = 3  # in the refined band, on four microphones
    smoothing_damping: float = 0.5  # frames, for each second of a class's age
    guide_weight: float = 0.25  # of the speech model's variances, in each round
    smoothed_share: float = 0.85  # of the output; the renderer's errors are others, so some of it helps
    smoothing_freedom: float = 5.0  # times its age, over which a class is drawn to the learner's covariance

    # Filters
    filter_prior: float = 0.05  # segments' worth of all the power, for a class that has seen none
    silent_weight: float = 0.12  # of a silent source's covariance in the others' filters
    ica: float = 0.7  # the part of the interference that is measured rather than modelled
    ica_floor: float = 0.0015  # of a point's power, under each source's variance
    causal_pull: float = 0.23  # rho
    causal_leak: float = 0.8
