"""Every method, named without importing it. A row's module is rtbss/methods/NAME.py, with _ for -."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from rtbss.errors import InputError

# "array": microphones, checked for faults and cleaned of hum. "mix": those, or a panned mix; cleaned of hum only.
# "signals": two or more channels, in which a steady tone may be a source. "any": one channel will do.
Needs = Literal["array", "mix", "signals", "any"]
COMMON = ("sources", "max_sources", "mics", "owners", "images", "linear", "sounds", "seed", "progress")


@dataclass(frozen=True)
class Row:
    needs: Needs
    suits: str
    sources: str  # how many it can take
    mono: bool = False  # it also has a way with one channel, though it prefers what it `needs`
    live: bool = False  # it checks and cleans its input itself, causally
    dereverberates: bool = False

    @property
    def fewest_channels(self) -> int:
        return 1 if self.mono or self.needs == "any" else 2


OWN = Row("any", "a function of the caller's", "any number of sources")


METHODS = {
    "auto": Row(
        "array", "the best result for a recording; moving talkers, long files", "counts the sources", mono=True
    ),
    "stream": Row("array", "the live engine, exactly as `live` runs it", "counts the sources", live=True),
    "fdica": Row("array", "still talkers; bin-wise ICA by natural gradient", "a source per microphone"),
    "fastica": Row("array", "still talkers; bin-wise complex FastICA", "a source per microphone"),
    "auxiva": Row("array", "still talkers; independent vector analysis, or ILRMA", "a source per microphone"),
    "clustering": Row("array", "still talkers; masks from bin-wise clustering", "any number of sources"),
    "doa-gmm": Row("array", "dry rooms; masks from a mixture of directions", "counts the sources"),
    "sca": Row("mix", "panned mixes and dry rooms; l1 sparse components", "any number of sources"),
    "mnmf": Row("array", "still talkers and music; multichannel NMF", "any number of sources"),
    "fastmnmf": Row("array", "still talkers and music; jointly diagonal multichannel NMF", "any number of sources"),
    "fasst": Row("mix", "speech or music; spatial and spectral models to choose", "any number of sources"),
    "wpe": Row("any", "less reverberation; it separates nothing", "one output", dereverberates=True),
    "nlr-ica": Row("signals", "instantaneous mixes; likelihood-ratio ICA", "a source per channel"),
    "convex-ica": Row("signals", "instantaneous mixes; convex-divergence ICA", "a source per channel"),
    "nb-ica": Row("signals", "instantaneous mixes whose sources come and go", "counts the sources"),
    "gp-ica": Row("signals", "instantaneous mixes that drift", "counts the sources"),
    "nmf": Row("any", "sources of unlike timbre, blindly or from example clips", "any number of sources"),
    "bgs-nmf": Row("any", "music; rhythmic as source 1, harmonic as source 2", "two sources"),
}


@dataclass(frozen=True)
class Method:
    """A method, imported."""

    name: str
    row: Row
    separate: Callable[..., Any]
    separate_blocks: Callable[..., Any] | None = None
    plot: Callable[..., None] | None = None

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        """Its own keywords: those annotated `Annotated[type, "help"]`."""
        parameters = list(inspect.signature(self.separate).parameters.values())[2:]
        hints = get_type_hints(self.separate, include_extras=True) if inspect.isfunction(self.separate) else {}
        return {
            parameter.name: parameter.replace(annotation=hints[parameter.name])
            for parameter in parameters
            if parameter.name not in COMMON and get_origin(hints.get(parameter.name)) is Annotated
        }

    def check_choices(self, given: Mapping[str, Any]) -> None:
        """Refuse a value that is not among its option's `Literal` ones. The command line does that itself."""
        for name, option in self.options.items():
            kind = get_args(option.annotation)[0]
            choices = [one for part in (kind, *get_args(kind)) if get_origin(part) is Literal for one in get_args(part)]
            value = given.get(name, option.default)
            if choices and value is not option.default and str(value) not in map(str, choices):
                raise InputError(f"{self.name}'s {name} is one of {', '.join(map(str, choices))}; not {value!r}")


def default_method(focused: bool) -> str:
    """Only the live engine can follow a focus."""
    return "stream" if focused else "auto"


def load_method(method: str | Callable[..., Any]) -> Method:
    """A method by its name; or a function `(audio, rate, ...)` of your own, itself or as "module:function"."""
    if callable(method):
        return Method(getattr(method, "__name__", repr(method)), OWN, method)
    if method in METHODS:
        module = import_module(f"rtbss.methods.{method.replace('-', '_')}")
        extras = getattr(module, "separate_blocks", None), getattr(module, "plot", None)
        return Method(method, METHODS[method], module.separate, *extras)
    module_name, _, function = method.partition(":")
    if not function or not all(part.isidentifier() for part in module_name.split(".")):
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}, or give module:function")
    if not callable(found := getattr(_import(module_name), function, None)):
        raise InputError(f"the module {module_name} has no function {function!r}")
    return Method(method, OWN, found)


def _import(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f"cannot import {name}: {error}") from None
