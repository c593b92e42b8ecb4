"""A private PipeWire server with two null sinks for sound cards. It touches no hardware and no user's server.

What is played into `mic` is the input device "test_mic"; what the output device "test_spk" gets can be captured.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from rtbss.io.pulse import ALSA_ORDER

PROGRAMS = ("pipewire", "wireplumber", "pipewire-pulse", "pactl", "pacat", "pw-link")
# WirePlumber 0.4 is configured in Lua and 0.5 in JSON. Both are told to route streams and leave hardware alone.
CONFIGURATION = {
    "wireplumber/bluetooth.lua.d/90-enable-all.lua": "",
    "wireplumber/main.lua.d/90-enable-all.lua": (
        'default_access.properties["enable-flatpak-portal"] = false\n'
        'load_module("metadata")\ndefault_access.enable()\ndevice_defaults.enable()\n'
    ),
    "wireplumber/wireplumber.conf.d/no-hardware.conf": (
        "wireplumber.profiles = { main = { hardware.audio = disabled, hardware.bluetooth = disabled,\n"
        "  hardware.video-capture = disabled, support.dbus = disabled, support.logind = disabled } }\n"
    ),
}
# ALSA's ways into the server. "bare_mic" works even where rtbss cannot see the server.
PLUGINS = {
    "pulse": """
        pcm.test_mic { type pulse; device mic.monitor }
        pcm.test_spk { type pulse; device spk }
        pcm.bare_mic { type pulse; server "unix:HOME/pulse/native"; device mic.monitor }
    """,
    "pipewire": """
        pcm.!pulse { type absent }
        pcm.test_mic { type pipewire; capture_node mic }
        pcm.test_spk { type pipewire; playback_node spk }
    """,
}
# A ReSpeaker USB for PipeWire's own profile code: stereo out, and the surround devices that ALSA gives six inputs.
RESPEAKER = "usb-SEEED_ReSpeaker_4_Mic_Array__UAC1.0_-00"
RESPEAKER_PCMS = "".join(
    f"pcm.!{name} {{ @args [ CARD ]; @args.CARD.type string; type asym; {direction}.pcm {{ type null }} }}\n"
    for name, direction in [("front", "playback"), *((f"surround{n}", "capture") for n in (21, 41, 50, 51))]
)
RESPEAKER_CARD = f"""context.objects = [ {{ factory = spa-device-factory args = {{
    factory.name = api.alsa.acp.device api.alsa.path = "hw:31" api.alsa.use-ucm = false
    media.class = Audio/Device device.name = "alsa_card.{RESPEAKER}" }} }} ]
"""
# The hardware's channel behind each label of a USB card's surround node, from 0, as in ALSA's USB-Audio.conf.
USB_ROUTES = dict(zip(ALSA_ORDER, (0, 1, 4, 5, 2, 3, 6, 7), strict=True))
MAPPINGS = {
    "analog-stereo": ALSA_ORDER[:2],
    "analog-surround-21": ("front-left", "front-right", "lfe"),
    "analog-surround-51": ALSA_ORDER[:6],
    "analog-surround-71": ALSA_ORDER,
}


def require_pipewire():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{missing[0]} is not installed")


def until(condition, seconds=30):
    """Wait for `condition` to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


class Card:
    """Use it in a `with`, during which this process and its children see only this server."""

    def __init__(self, channels=4, rate=16000, quantum=None, plugin="pulse", respeaker=False):
        """The server's cycle is `quantum` frames. The default is long, since it skips when it is a cycle late.

        `plugin` is the one that ALSA has. With `respeaker`, the server has that card's profiles; see `plug_usb`.
        """
        require_pipewire()
        self._files = {"alsa/asoundrc": PLUGINS[plugin] + RESPEAKER_PCMS * respeaker}
        self._files |= {"pipewire/pipewire.conf.d/respeaker.conf": RESPEAKER_CARD} if respeaker else {}
        self.channels, self.rate, self.quantum = channels, rate, quantum or (2048 if rate < 32000 else 4096)
        self._servers, self._clients, self._modules, self._maps = [], [], {}, {}

    def __enter__(self):
        self.folder = home = Path(tempfile.mkdtemp(prefix="card"))  # short, since a socket's path is limited
        clock = {"rate": self.rate} | dict.fromkeys(("quantum", "min-quantum", "max-quantum"), self.quantum)
        settings = " ".join(f"default.clock.{key} = {value}" for key, value in clock.items())
        files = CONFIGURATION | {"pipewire/pipewire.conf.d/clock.conf": f"context.properties = {{ {settings} }}\n"}
        for name, text in (files | self._files).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text.replace("HOME", str(home)))
        self._patch = pytest.MonkeyPatch()
        for name in ("XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "PIPEWIRE_RUNTIME_DIR"):
            self._patch.setenv(name, str(home))
        self._patch.setenv("PIPEWIRE_REMOTE", "pipewire-0")
        self._patch.setenv("PULSE_RUNTIME_PATH", str(home / "pulse"))
        self._patch.setenv("PULSE_SERVER", f"unix:{home}/pulse/native")
        self._patch.setenv("JACK_DEFAULT_SERVER", home.name)
        self._patch.setenv("JACK_NO_START_SERVER", "1")
        try:
            self.start()
        except BaseException:
            print((home / "log").read_text())
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._patch.undo()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        no_bus = os.environ | {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SESSION", "SYSTEM")}
        (self.folder / "pipewire-0").unlink(missing_ok=True)
        with (self.folder / "log").open("a") as log:
            for program in PROGRAMS[:3]:
                self._servers.append(subprocess.Popen(program, stdout=log, stderr=log, env=no_bus))
                until((self.folder / "pipewire-0").exists)
        until(lambda: subprocess.run(["pactl", "info"], capture_output=True).returncode == 0)
        self.plug("mic")
        self.plug("spk")

    def kill(self):
        """End the server as a crash would."""
        for process in self._clients + self._servers[::-1]:
            process.kill()
            process.wait()
        self._clients, self._servers = [], []

    def suspend(self, session, seconds):
        """Stop the server and a session's engine together, as a computer's sleep does."""
        processes = [session.pid, *(server.pid for server in self._servers)]
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for process in processes:
                os.kill(process, number)
            time.sleep(seconds if number == signal.SIGSTOP else 0)

    def pactl(self, *words):
        return subprocess.run(["pactl", *map(str, words)], capture_output=True, text=True, check=True).stdout

    def plug(self, name, labels=None):
        """Add a card. Its input is named NAME.monitor."""
        self._maps[name] = labels = labels or ALSA_ORDER[: self.channels]
        layout = f"rate={self.rate}", f"channels={len(labels)}", f"channel_map={','.join(labels)}"
        module = self.pactl("load-module", "module-null-sink", f"sink_name={name}", "format=float32le", *layout)
        self._modules[name] = module.strip()
        until(lambda: f"{name}:monitor" in subprocess.run(["pw-link", "-o"], capture_output=True, text=True).stdout)

    def plug_usb(self, name, mapping):
        """Add the source that PipeWire makes of a USB card in a profile. Play the hardware's channels into "usb"."""
        if "usb" not in self._modules:
            self.plug("usb", [f"aux{number}" for number in range(self.channels)])
        labels, source = MAPPINGS[mapping], f"alsa_input.{name}.{mapping}"
        self._modules[source] = self.pactl(
            *("load-module", "module-remap-source", "master=usb.monitor", f"source_name={source}", "remix=no"),
            *(f"rate={self.rate}", f"channels={len(labels)}", f"channel_map={','.join(labels)}"),
            "master_channel_map=" + ",".join(f"aux{USB_ROUTES[label]}" for label in labels),
            "source_properties=device.bus=usb",
        ).strip()
        until(lambda: source in self.pactl("list", "short", "sources"))
        return source

    def link(self, source, sink):
        """Join two ports, such as "mic:monitor_FL" and "spk:playback_FL"."""
        subprocess.run(["pw-link", source, sink], check=True)

    def unplug(self, name):
        self.pactl("unload-module", self._modules.pop(name))

    def tap(self):
        """Add a card "tap" that hears the first channels of `mic` and `spk` side by side."""
        self.plug("tap", ("front-left", "front-right"))
        for port, side in ("mic:monitor_FL", "FL"), ("spk:monitor_FL", "FR"):
            self.link(port, f"tap:playback_{side}")

    def play(self, audio, into="mic", times=1):
        """Start playing `audio` (samples, channels), and return the process."""
        with tempfile.TemporaryFile() as file:
            file.writelines(times * [audio.astype("<f4").tobytes()])
            file.seek(0)
            return self._pacat("--playback", into, self._maps[into], stdin=file)

    @contextmanager
    def capture(self, source="spk.monitor"):
        """Yields a function that gives all that has been heard so far, (samples, channels); also afterwards."""
        labels = self._maps.get(source.removesuffix(".monitor"), ("mono",))
        path = self.folder / f"capture{len(self._clients)}-{time.monotonic_ns()}.raw"
        with path.open("wb") as file:
            process = self._pacat("--record", source, labels, stdout=file)

        def heard():
            samples = np.fromfile(path, "<f4")
            return samples[: len(samples) // len(labels) * len(labels)].reshape(-1, len(labels))

        try:
            until(lambda: path.stat().st_size)
            yield heard
        finally:
            process.terminate()
            process.wait()

    def _pacat(self, mode, device, labels, **pipes):
        layout = f"--rate={self.rate}", f"--channels={len(labels)}", f"--channel-map={','.join(labels)}"
        buffer = f"--latency-msec={max(1000, 4000 * self.quantum // self.rate) if mode == '--playback' else 100}"
        command = ["pacat", mode, "--raw", f"--device={device}", "--format=float32le", buffer, *layout]
        self._clients.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **pipes))
        return self._clients[-1]
