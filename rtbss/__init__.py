"""Real-time blind source separation for microphone arrays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors
    from rtbss.errors import InputError, RtbssError
    from rtbss.live.listen import listen, utterances
    from rtbss.meeting.utterances import Utterance
    from rtbss.methods.runner.run import separate
    from rtbss.offline.evaluate import Evaluation, evaluate
    from rtbss.offline.scenes.scene import Scene
    from rtbss.offline.simulate import simulate
    from rtbss.results import Piece, Separation, Snapshot, SourceState
    from rtbss.stream.separator import Separator, warm_up

__version__ = "0.3.0"

# Loaded on first use, so that `rtbss --help` does not wait for numba.
_HOMES = {
    "InputError": "rtbss.errors",
    "RtbssError": "rtbss.errors",
    "Separator": "rtbss.stream.separator",
    "warm_up": "rtbss.stream.separator",
    "Piece": "rtbss.results",
    "Snapshot": "rtbss.results",
    "SourceState": "rtbss.results",
    "Separation": "rtbss.results",
    "separate": "rtbss.methods.runner.run",
    "simulate": "rtbss.offline.simulate",
    "Scene": "rtbss.offline.scenes.scene",
    "evaluate": "rtbss.offline.evaluate",
    "Evaluation": "rtbss.offline.evaluate",
    "listen": "rtbss.live.listen",
    "utterances": "rtbss.live.listen",
    "Utterance": "rtbss.meeting.utterances",
}
__all__ = [
    "Evaluation",
    "InputError",
    "Piece",
    "RtbssError",
    "Scene",
    "Separation",
    "Separator",
    "Snapshot",
    "SourceState",
    "Utterance",
    "evaluate",
    "listen",
    "separate",
    "simulate",
    "utterances",
    "warm_up",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtbss' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
