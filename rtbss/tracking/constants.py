"""The constants of the tracker's decisions. Scores and odds are in nats, and distances in widths."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # Births: a cluster of unassociated detections becomes a tentative track.
    cluster_width: float = 0.8
    cluster_seconds: float = 1.2  # for which detections wait to be clustered
    birth_evidence: float = 11.0
    sound_evidence: float = 150.0  # for a source that is not speech, which nothing else confirms
    sound_share: float = 0.15  # of that evidence, the most that may have come from speech
    neighbour_width: float = 1.5  # from a track or from clutter, at which a birth needs twice the evidence
    crowd_births: float = 6.0  # within `crowd_seconds`, at which the next needs twice the evidence
    crowd_seconds: float = 10.0
    misfit_factor: float = 4.0  # on the evidence that a TDOA needs if no direction gives it, or only one far overhead
    clutter_seconds: float = 4.0  # for which a track that came to nothing counts as clutter
    direction_misfit: float = 0.25  # beyond twice the best track's, from which no direction gives a TDOA
    overhead: float = 0.75  # the sine of elevation from which sound is mostly the ceiling's, or from all sides

    # Confirming and retiring
    confirm_odds: float = 5.5  # by the speech model, that a tentative track is a talker of its own
    clutter_odds: float = 1.5  # more, times the logarithm of how many tracks have lately come to nothing
    most_clutter: int = 5  # of those tracks that count: a real talker must still be confirmed within a second
    wary_seconds: float = 60.0  # for which those count
    even_odds: float = 0.3  # added to each verdict, since the speech model begins by doubting any track
    verdict_seconds: float = 0.3  # of verdicts that make one independent observation
    tentative_seconds: float = 2.5  # without a detection, after which it is retired
    rising_activity: float = 0.25  # from which it is kept all the same, while its score is above zero
    spare_tracks: int = 3  # beyond one a slot: tentative ones, ignored ones, and a person's second
    vacant_seconds: float = 1.5  # of silence, before a person's slot may be taken
    superseded_seconds: float = 3.0  # of a person's speech on other tracks, after which a silent one is retired
    remembered_people: int = 32

    # Following
    gp: bool = True
    follow_evidence: float = 12.0  # in a segment, to move a track
    return_evidence: float = 30.0  # the same after a pause, when a neighbour's reflection must not drag it away
    pause_seconds: float = 1.0
    hurry_width: float = 0.45  # by which a track may trail its detections before the segment ends
    widest_gate: float = 4.0

    # A track is heard at another microphone than the first if that gets it so much sooner than any other, and
    # FAINT_DB louder than the first. A head's shadow can do the one, but not the other.
    nearer_seconds: float = 1e-3

    # Re-identification
    merge_odds: float = 4.0  # a wrong merge is worse than a split
    final_odds: float = 1.5  # the same at the end of a recording, when waiting can bring nothing more
    turn_seconds: float = 0.5  # of speech that make a turn
    alone_seconds: float = 0.15  # of speech clear of others, that show a source to be no double
    walking_pace: float = 0.05  # radians a second, at which someone is as likely to walk as to sit
    staying_factor: float = 30.0  # how much likelier a person is to be in their seat than to have left it
    stranger_odds: float = 2.5  # that a track far from a sitting person's is someone else
    walker_odds: float = 2.0  # that a track within a silent walker's reach is theirs
    walked_odds: float = 0.5  # that someone who is later seen to walk began at another's place
    rotation_seconds: float = 1.5  # within which two people must be found again, to suggest that the array has turned
    rotation_degrees: float = 10.0  # by which their moves may differ
    most_voice_odds: float = 8.0  # some people do sound alike, however long they are heard
    clear_share: float = 0.75  # of all talkers' power, from which a frame tells of one's voice
    placing_evidence: float = 200.0  # of detections, over which a new track's TDOA becomes sure
    shift_angle: float = 0.45  # radians, by which seated people usually move when they do
    return_odds: float = 2.5  # against one person, each time that the older of two speaks again from their own place
    patience_seconds: float = 3.0  # of the younger's speech, after which the older would usually have answered
    double_odds: float = 10.0  # for each second of two outputs at once, times their correlation over `double_level`
    shadow_seconds: float = 3.0  # of speech, in which a real talker is usually heard clear of the others
    most_shadow_odds: float = 2.0  # some soft talkers never are
    double_level: float = 0.6
    leak_level: float = 0.78  # the same for two who have each been heard alone
