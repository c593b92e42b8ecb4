"""Diagnoses a live input now and then, on a thread of its own."""

import threading

import numpy as np

from rtbss.dsp.reader import Reader
from rtbss.io.devices import Device
from rtbss.live.diagnosis import describe, diagnose
from rtbss.live.status import Notify
from rtbss.settings import Settings
from rtbss.spatial.findings import Finding

LISTENING_SECONDS = 4.0
REST_SECONDS = (0.0, 4.0, 12.0, 28.0, 56.0)  # between checkups, by how many in a row have found nothing


class Checkups:
    """Each finding is notified once, and stays in `findings` until a checkup no longer makes it."""

    def __init__(self, device: Device, rate: int, settings: Settings, notify: Notify) -> None:
        self.findings: tuple[str, ...] = ()
        self._device, self._rate, self._settings, self._notify = device, rate, settings, notify
        self._blocks: list[np.ndarray] = []
        self._heard = 0.0  # seconds since the last checkup
        self._clean = 0
        self._notified: set[tuple[str, tuple[int, ...]]] = set()
        self._warnings: set[str] = set()
        self._thread = threading.Thread()

    def add(self, block: np.ndarray) -> None:
        if self._thread.is_alive():
            return
        self._heard += len(block) / self._rate
        rest = REST_SECONDS[min(self._clean, len(REST_SECONDS) - 1)]
        if self._heard > rest:
            self._blocks.append(block)
        if self._heard > rest + LISTENING_SECONDS:
            self._thread = threading.Thread(target=self._check, args=(self._blocks,), daemon=True)
            self._thread.start()
            self._blocks, self._heard = [], 0.0

    def note_warning(self, text: str) -> None:
        """The engine has told the user this. A checkup follows soon, and adds only the cure."""
        self._warnings.add(text)
        self._blocks, self._heard, self._clean = [], 0.0, 0

    def _check(self, blocks: list[np.ndarray]) -> None:
        findings = diagnose(Reader.of(np.concatenate(blocks), self._rate), self._settings, self._device)
        self.findings, self._clean = tuple(map(describe, findings)), 0 if findings else self._clean + 1
        for finding in findings:
            if (finding.kind, finding.channels) not in self._notified:
                self._notified.add((finding.kind, finding.channels))
                self._announce(finding)

    def _announce(self, finding: Finding) -> None:
        if finding.text not in self._warnings:
            self._notify("warning", describe(finding))
        elif finding.channels and finding.cure not in finding.text:
            self._notify("info", f"channel {', '.join(map(str, finding.channels))}: {finding.cure}")
