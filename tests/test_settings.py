import inspect
import json
from contextlib import suppress

import numpy as np
import pytest

from rtbss import Separator
from rtbss.cli.options import with_settings
from rtbss.errors import InputError
from rtbss.live.plan import Plan
from rtbss.settings import Settings

RECORDED = Settings(array="ps3eye", latency_ms=64, linear=True, focus="near").as_json()


def test_what_the_user_gave_overrules_a_recording_even_where_it_is_the_default():
    merged = Settings.of({"linear": False, "focus": None, "sources": 2}).over(RECORDED)
    assert (merged.linear, merged.focus, merged.sources, merged.latency_ms) == (False, None, 2, 64)
    assert Settings(latency_ms=16).over(RECORDED).as_json() == RECORDED | {"latency_ms": 16}
    assert Settings().over(RECORDED, wiring_only=True).as_json() == Settings(array="ps3eye").as_json()


def test_a_plan_carries_to_another_process_just_what_was_given():
    plan = Plan(settings={"array": np.eye(3), "latency_ms": 32})
    copy = Plan(**json.loads(json.dumps(plan.as_json())))
    assert copy.settings.given().keys() == {"array", "latency_ms"}
    assert copy.settings.as_json() == plan.settings.as_json()


def test_every_setting_is_an_option():
    assert inspect.signature(with_settings(lambda settings: None)).parameters.keys() == Settings().keywords().keys()


@pytest.mark.parametrize(
    ("given", "focus", "name"),
    [("Near", "near", None), ("0", 0.0, None), ("-30.5°", -30.5, None), (90, 90.0, None), (" Nan", "Nan", "Nan")],
)
def test_a_focus_is_near_a_direction_or_a_name(given, focus, name):
    settings = Settings(focus=given)
    assert (settings.focus, settings.focus_name, settings.outputs, settings.slots) == (focus, name, 1, 6)


@pytest.mark.parametrize("focus", ["", True, float("nan"), [1]])
def test_any_other_focus_is_refused(focus):
    with pytest.raises(InputError, match="the focus must be"):
        Settings(focus=focus)


@pytest.mark.parametrize("name", Settings().keywords())
def test_none_is_the_default_and_any_slip_is_named(name):
    assert Settings(**{name: None}) == Settings()
    for slip in "abc", 2.5, float("nan"), True, -1, ["a"], {}:
        with suppress(InputError):
            assert len(Separator(16000, 4, **{name: slip}).process(np.zeros((300, 4)))) == 300


@pytest.mark.parametrize(("rate", "channels", "cause"), [("16000", 4, "rate must"), (16000, 4.0, "channels must")])
def test_a_rate_or_a_count_of_the_wrong_type_is_named(rate, channels, cause):
    with pytest.raises(InputError, match=cause):
        Separator(rate, channels)
