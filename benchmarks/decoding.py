"""What reading each format costs. It needs Linux, and the program ffmpeg, to make its files.

    python -m benchmarks.decoding time [FORMAT ...]      processor time, as a share of `separate --method stream`
    python -m benchmarks.decoding memory [FORMAT ...]    peak memory for a minute, and for hours of the same

`memory` opens and reads the whole file in a process of its own, and runs no method. It needs up to 15 GB of disk.
"""

import argparse
import multiprocessing
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import rtbss
from benchmarks.clips import timed
from rtbss.io.audio import open_audio

SECONDS, ROUNDS = 60, 3
FORMATS = {  # the codec, the most channels in one of its tracks, and whether the file has video too
    "wav": ("pcm_s16le -rf64 auto", 16, False),
    "flac": ("flac -sample_fmt s16", 8, False),
    "mp3": ("libmp3lame", 2, False),
    "ogg": ("libvorbis", 2, False),
    "m4a": ("aac", 2, False),
    "mp4": ("aac", 2, True),
    "mov": ("pcm_s24le", 16, True),
    "mkv": ("flac -sample_fmt s16", 8, True),
    "webm": ("libopus", 2, False),
}
ONE_TRACK = ("flac", "mp3", "ogg")


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, words)], check=True)


def mixture(work: Path, channels: int, rate: int) -> Path:
    angles = np.arange(channels) * 2 * np.pi / channels
    ring = 0.05 * np.column_stack([np.cos(angles), np.sin(angles)])
    rtbss.simulate(2, ring, kind="talk", seconds=SECONDS, rate=rate).save(scene := work / f"{channels}-{rate}")
    return scene / "mix.wav"


def encoded(mix: Path, channels: int, kind: str) -> Path | None:
    """With as many tracks as it takes; None if the format has no room for the channels."""
    codec, most, video = FORMATS[kind]
    if channels > most and kind in ONE_TRACK:
        return None
    words = ["-i", mix, *(["-f", "lavfi", "-i", f"testsrc=d={SECONDS}:s=160x120:r=25", "-map", "1"] if video else [])]
    for first in range(0, channels, most):
        rows = "|".join(f"c{n}=c{first + n}" for n in range(min(most, channels - first)))
        words += ["-filter_complex", f"[0]pan={rows.count('=')}c|{rows}[t{first}]", "-map", f"[t{first}]"]
    ffmpeg(*words, "-c:v", "mpeg4", "-c:a", *codec.split(), file := mix.with_name(f"minute.{kind}"))
    return file


def read(file: Path) -> float:
    """Returns its length in seconds."""
    with open_audio(file) as audio:
        return sum(len(block) for block in audio.blocks(audio.rate)) / audio.rate


def time(work: Path, kinds: list[str]) -> None:
    from rtbss.offline.separate import separate_files  # not at the top, where it would count as a reader's memory

    for channels, rate in (2, 48000), (4, 16000), (16, 48000):
        mix = mixture(work, channels, rate)
        files = {kind: file for kind in kinds if (file := encoded(mix, channels, kind))}
        # Opus is always decoded at 48 kHz, and the engine then works at that rate too.
        files = {kind: file for kind, file in files.items() if kind != "webm" or rate == 48000}
        rtbss.warm_up()
        engine = timed(separate_files, [mix], work / "out", "stream", overwrite=True)[1]
        shares = [
            f"{kind} {min(timed(read, file)[1] for _ in range(ROUNDS)) / engine:.0%}" for kind, file in files.items()
        ]
        print(f"{channels} channels at {rate} Hz, where the engine takes {engine / SECONDS:.1%} of a core:", *shares)


def _read_and_report(file: Path) -> str:
    seconds, cost = timed(read, file)
    kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return f"{seconds:.0f} s read in {cost:.0f} s, with {int(kilobytes) >> 10} MB"


def peak(file: Path) -> str:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_read_and_report, [file])


def memory(work: Path, kinds: list[str]) -> None:
    for channels, minutes in (2, 600), (16, 60):
        mix = mixture(work, channels, 16000)
        for kind in kinds:
            if short := encoded(mix, channels, kind):
                # Repeated without coding it again, but for FLAC, whose frames are numbered.
                codec = ["-c:a", "flac", "-compression_level", "0"] if "flac" in FORMATS[kind][0] else []
                again = ["-stream_loop", minutes - 1, "-i", short, "-map", "0", "-c", "copy", *codec]
                ffmpeg(*again, *["-rf64", "auto"] * (kind == "wav"), long := work / f"long.{kind}")
                print(f"{kind}, {channels} channels: {peak(short)}; {peak(long)}", flush=True)
                long.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["time", "memory"])
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(FORMATS))
    args = parser.parse_args()
    if unknown := set(args.formats) - FORMATS.keys():
        parser.error(f"there is no format {min(unknown)}")
    with tempfile.TemporaryDirectory() as work:
        {"time": time, "memory": memory}[args.measure](Path(work), args.formats or list(FORMATS))


if __name__ == "__main__":
    main()
