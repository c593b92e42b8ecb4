"""The engine's constants. They are one object so that a benchmark can vary them; users never need to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Births and paths: what a pool of arrivals must reach, in nats
    birth_evidence: float = 38.0
    birth_voice: float = 17.0
    crowded_voice: float = 12.0  # while a known source speaks
    birth_seconds: float = 1.2  # over which arrivals are pooled
    path_evidence: float = 15.0  # in a segment, to move a path
    pause_seconds: float = 1.0
    return_evidence: float = 35.0
    return_voice: float = 10.0
    handover: bool = True  # give a talker who has changed places their old output back

    # The spatial model
    prior_frames: float = 5.0  # the weight of the direct-path prior
    prior_growth: float = 1.5  # with the number of microphones, from four
    prior_blur: float = 0.55  # its diffuse part, relative to the direct sound
    prior_white: float = 0.05  # its part that no two microphones share, relative to the diffuse one
    memory_seconds: float = 14.0  # of a source's own speech
    memory_growth: float = 0.9  # a young source remembers this share of its life, as its first masks were poor
    birth_doubt_seconds: float = 15.0  # a birth discards most of a model younger than this: it may hold the newcomer
    replays: int = 2  # past segments that are looked at again with each new one
    replay_seconds: float = 8.0
    background_gate: float = 8.0  # above this multiple of the noise floor, a point is unlikely to be background
    background_least: float = 0.1
    alignment_hertz: float = 190.0  # within which bins are neighbours
    alignment_local: float = 3.0  # the weight of the neighbours' dominance, against that of all bins
    alignment_seconds: float = 10.0
    alignment_margin: float = 0.7  # by which a swap of two classes in a bin must raise their agreement
    balance: float = 0.45  # for each source, up to four: the power of the ratio of usual shares that favours the softer

    # ARD
    ard: bool = True
    ard_rounds: int = 3
    ard_bins: float = 30.0  # how many independent bins a frame counts as
    ard_shape: float = 5.0
    active_share: float = 0.1  # of a frame's bins, at which a source is as likely to sound as not
    unheard_share: float = 0.25  # the same, for a source from whose place nothing has lately arrived
    silent_weight: float = 0.1  # of a silent source's covariance in the filters

    # The Gaussian process
    gp: bool = True
    motion_forgetting: float = 10.0  # for each radian by which a bin's phase has moved

    # Filters
    filter_prior: float = 0.12  # segments' worth of the mixture, from the direct path
    ica_step: float = 0.9
    ica_floor: float = 0.01  # of a point's power, under each source's variance
    leak: float = 0.37  # the power that a filter is taken to pass of the other sources
    mask_seconds: float = 0.025  # over which the post-filter smooths power
