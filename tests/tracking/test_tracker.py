"""The tracker on its own, fed with detections and with verdicts as the speech model would give them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtbss.dsp.stft import stft
from rtbss.settings import Settings
from rtbss.spatial.directions import SPEED_OF_SOUND, DoaEstimator
from rtbss.speech.bands import band_matrix
from rtbss.speech.voice import Voice
from rtbss.tracking.constants import Constants
from rtbss.tracking.detections import tdoa_distances
from rtbss.tracking.reidentify import Pair
from rtbss.tracking.track import Heard
from rtbss.tracking.tracker import Tracker
from tests.support.scenes import geometry
from tests.support.speech import speech

MICS = geometry(4)
POWERS = [np.abs(stft(speech(voice, 20)[:, None], 512, 256)[:, 0]) ** 2 @ band_matrix(16000, 512) for voice in range(3)]


def tdoa(degrees, rows=slice(None)):
    delays = -MICS[rows] @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0] / SPEED_OF_SOUND
    return delays - delays.mean()


class Table:
    """Talkers are {degrees: voice}. A voice of None is a noise, and -1 speech that says nothing of whose it is."""

    def __init__(self, **options):
        self.tracker, self.now, self.merges = Tracker(4, Settings(**options), Constants()), 0.0, []
        self.rng = np.random.default_rng(0)
        self.use([0, 1, 2, 3])

    def use(self, rows):
        self.rows = rows
        self.tracker.use_microphones(rows, DoaEstimator(MICS[rows]))

    def detection(self, degrees, voice):
        delays = tdoa(degrees, self.rows) + self.rng.normal(0, 2e-6, len(self.rows))
        return [25, 25 * (voice is not None), 3e9, self.now, *delays, *np.zeros(len(self.rows))]

    def owned(self, talkers):
        """{track: voice}, for the nearest track to each talker."""
        tracks, places = self.tracker.tracks, np.array([tdoa(degrees, self.rows) for degrees in talkers])
        if not (tracks and talkers):
            return {}
        distances = tdoa_distances(places, np.array([track.trajectory.tdoa for track in tracks]))
        return {tracks[row.argmin()]: v for row, v in zip(distances, talkers.values(), strict=True) if row.min() < 1.7}

    def hear(self, talkers, seconds=0.24, genuine=True, speed=0):
        tracker = self.tracker
        for _ in range(round(seconds / 0.24)):
            for _ in range(3):
                self.now += 0.08
                talkers = {degrees + 0.08 * speed: voice for degrees, voice in talkers.items()}
                rows = [self.detection(*talker) for talker in talkers.items()]
                tracker.detect(np.array(rows).reshape(-1, 4 + 2 * len(self.rows)), self.now)
                for track in self.owned(talkers):
                    if not track.person:
                        tracker.confirm(track, 8 if genuine is True else genuine or -5, 1, self.now)
            owned, at = self.owned(talkers) if genuine else {}, round(self.now / 0.016) % 1200
            heard = {track: Heard(np.zeros(15), np.zeros(15), np.zeros((15, 64))) for track in tracker.tracks}
            for track, voice in owned.items():
                powers = np.zeros((15, 64)) if voice in (None, -1) else POWERS[voice][at : at + 15]
                heard[track] = Heard(np.ones(15), np.zeros(15), powers)
            tracker.judge_activity(heard, self.now)
            tracker.identify(heard)
            tracker.follow(self.now)
            self.merges += tracker.take_merges()
        return self

    def seats(self):
        """{id: degrees, to the nearest ten}"""
        return {p.id: round(p.track.azimuth, -1) % 360 for p in self.tracker.people if p.slot >= 0}


def test_each_talker_gets_an_id_and_a_slot_in_turn():
    table = Table().hear({30: 0}, 1).hear({30: 0, 150: 1}, 1).hear({270: 2}, 1)
    assert table.seats() == {1: 30, 2: 150, 3: 270}
    assert [person.slot for person in table.tracker.people] == [0, 1, 2]


def test_a_track_that_the_speech_model_refuses_gets_no_id_and_is_retired():
    table = Table().hear({30: 0}, 1, genuine=False)
    assert (len(table.tracker.tracks), table.seats()) == (1, {})
    assert table.hear({}, 3).tracker.tracks == []


def test_a_doubtful_track_needs_longer_where_others_have_come_to_nothing():
    calm, cluttered = Table(), Table()
    for degrees in 30, 120, 210:
        cluttered.hear({degrees: 0}, 0.5, genuine=False)
    cluttered.hear({}, 3)
    assert [len(table.hear({300: 0}, 0.24, genuine=5.5).seats()) for table in (calm, cluttered)] == [1, 0]
    assert cluttered.hear({300: 0}, 1.5, genuine=5.5).seats() == {1: 300}


@pytest.mark.parametrize(("sounds", "kinds"), [(False, []), (True, ["sound"])])
def test_a_noise_is_a_source_only_if_sounds_are_wanted(sounds, kinds):
    assert [person.track.kind for person in Table(sounds=sounds).hear({30: None}, 2).tracker.people] == kinds


def test_an_ignored_talker_is_tracked_but_has_no_person():
    table = Table(ignore=((0, 60),)).hear({30: 0, 150: 1}, 1)
    assert (len(table.tracker.tracks), table.seats()) == (2, {1: 150})


def test_a_change_of_microphones_leaves_a_walkers_gate_open():
    table = Table().hear({0: 0}, 20).hear({0: 0}, 2.88, speed=38)
    table.use([0, 1, 2])
    assert table.tracker.gates[1].min() >= 1


def test_a_loudspeaker_stays_ignored_while_its_place_is_learned_again():
    table = Table()
    for verdict in True, None:
        table.tracker.use_microphones(table.rows, None, lambda _, verdict=verdict: verdict)
        assert (len(table.hear({30: 0}, 2).tracker.tracks), table.tracker.people) == (1, [])


def test_a_swarm_of_false_tracks_makes_the_next_need_more_evidence():
    calm, swarming = Table(), Table()
    for degrees in range(0, 320, 40):
        swarming.hear({degrees: 0}, 0.48, genuine=False)
    swarming.hear({}, 4.8)
    for table in calm, swarming:
        table.tracker.detect(np.array([table.detection(330, 0)]), table.now)
    assert (len(calm.tracker.tracks), len(swarming.tracker.tracks)) == (1, 0)


def test_an_expected_talker_still_waits_for_a_verdict():
    table = Table(sources=2)
    table.tracker.detect(np.array([table.detection(30, 0)]), 0.1)
    for odds, people in (0.0, 0), (1.0, 1):
        table.tracker.confirm(table.tracker.tracks[0], odds, 0.5, 0.2)
        assert len(table.tracker.people) == people


def test_a_walk_of_a_metre_a_second_is_followed_through_a_pause():
    table = Table().hear({0: 0}, 1)
    table.hear({0: 0}, 2.88, speed=38).hear({}, 0.72).hear({137: 0}, 1.2, speed=38)  # degrees a second, at 1.5 m
    assert list(table.seats()) == [1]
    assert len(table.merges) <= 1
    assert table.tracker.people[0].track.azimuth == pytest.approx(183, abs=8)


@pytest.mark.parametrize(("voice", "seats", "merges"), [(0, {1: 70}, [(2, 1)]), (1, {1: 30, 2: 70}, [])])
def test_someone_at_a_new_place_is_known_by_their_voice(voice, seats, merges):
    table = Table().hear({30: 0}, 8).hear({70: voice}, 12)
    assert (table.seats(), table.merges) == (seats, merges)
    assert len(table.tracker.tracks) == len(seats)


def test_two_who_take_turns_stay_two_though_they_sound_alike():
    table = Table().hear({30: -1}, 1).hear({100: -1}, 1)
    for _ in range(5):
        table.hear({30: -1}, 1).hear({100: -1}, 1)
    assert table.hear({30: 0}, 4).hear({100: 0}, 4).seats() == {1: 30, 2: 100}


def test_two_tracks_with_one_voice_at_one_time_are_merged():
    table = Table().hear({30: 0}, 1).hear({30: 0, 150: 0}, 2)
    assert (len(table.seats()), table.merges) == (1, [(2, 1)])


def test_sixteen_people_get_their_ids_back_with_two_slots():
    table = Table(max_sources=2)
    for _ in range(2):
        for person in range(16):
            table.hear({22.5 * (person * 7 % 16): -1}, 2)
            assert person + 1 in table.seats()
    assert len(table.tracker.people) == 16


def test_with_the_count_given_a_further_track_joins_the_likeliest_person():
    table = Table(sources=2).hear({30: 0}, 3).hear({200: 1}, 3).hear({70: 0}, 1)
    assert table.seats() == {1: 70, 2: 200}


def test_ids_outlive_a_microphone_that_goes_and_comes_back():
    table = Table().hear({30: 0, 150: 1}, 2)
    for rows in [0, 1, 3], [0, 1, 2, 3], [1, 2, 3]:
        table.use(rows)
        assert table.hear({30: 0, 150: 1}, 2).seats() == {1: 30, 2: 150}
    assert (len(table.tracker.tracks), table.merges) == (2, [])


@settings(max_examples=25)
@given(
    st.lists(st.dictionaries(st.integers(0, 359), st.sampled_from([0, 1, 2, None]), max_size=3), max_size=12),
    st.sampled_from(
        [{"max_sources": 1}, {"max_sources": 3, "sounds": True}, {"sources": 2}, {"sources": 1, "sounds": True}]
    ),
)
def test_whatever_is_heard_slots_are_unique_and_retired_ids_never_return(turns, options):
    table = Table(**options)
    for talkers in turns:
        people = table.hear(talkers, 1.7).tracker.people
        slots = [person.slot for person in people if person.slot >= 0]
        assert len(set(slots)) == len(slots) <= Settings(**options).slots
        assert len(table.tracker.tracks) <= table.tracker.capacity
        assert len(people) <= options.get("sources", 99)
        assert not {person.id for person in people} & {id for id, _ in table.merges}
        assert all(track.person in people for track in table.tracker.tracks if track.person)


@pytest.mark.parametrize(
    ("correlation", "alone", "one"),
    [(0.7, 0, True), (0.7, 0.4, False), (0.9, 5, True), (0.2, 0, False)],
    ids=["a reflection", "neighbours", "a walker's two tracks", "a soft talker"],
)
def test_two_who_sound_together_are_one_only_if_more_alike_than_neighbours(correlation, alone, one):
    table = Table().hear({30: -1}, 1).hear({30: -1, 70: -1}, 1)
    for person in table.tracker.people:
        person.voice = Voice(seconds=alone)
    pair = Pair(*table.tracker.people, motion=0, together=10, alike=10 * correlation)
    assert (pair.odds(Constants()) > Constants.merge_odds) == one
