"""Who speaks when. Turns are (from, to) in seconds, a list for each talker."""

import numpy as np

from rtbss.io.scenes import TurnTimes


def conversation(people: int, seconds: float, rng: np.random.Generator) -> list[TurnTimes]:
    """Short turns that often overlap, with the odd interjection. Everyone has a turn before anyone has two."""
    turns: list[TurnTimes] = [[] for _ in range(people)]

    def speak(who: int, start: float, length: float) -> float:
        start = max(start, turns[who][-1][1] + 0.25 if turns[who] else 0)
        if start < seconds - 0.5:
            turns[who].append((round(start, 2), round(min(start + length, seconds), 2)))
        return start + length

    order, now, eagerness = rng.permutation(people).tolist(), rng.uniform(0.2, 2), rng.uniform(0.2, 0.6)
    for number in range(int(seconds) * 3):
        if number >= people:
            order.append((order[-1] + rng.integers(1, max(people, 2))) % people)
        stop = speak(order[number], now, 0.7 + min(rng.gamma(2, 1.2), 8))
        if people > 1 and stop - now > 2.5 and rng.random() < eagerness:
            speak((order[number] + rng.integers(1, people)) % people, rng.uniform(now + 1, stop - 1), 0.6)
        now = max(now + 0.5, stop + (-rng.uniform(0.1, 1.6) if rng.random() < eagerness else rng.uniform(0.1, 1.2)))
    return turns


def monologue(seconds: float, longest_pause: float, rng: np.random.Generator) -> TurnTimes:
    """One person's turns, whatever the others do."""
    turns: TurnTimes = []
    now = max(rng.uniform(-1, min(3, seconds / 2)), 0)
    while now < seconds - 0.5 or not turns:
        turns.append((round(now, 2), round(min(now + rng.uniform(1.5, 7), seconds), 2)))
        now = turns[-1][1] + rng.uniform(0.1, longest_pause)
    return turns
