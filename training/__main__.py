"""Make the speech model's weights: python -m training MATERIAL WORK. Run it again to go on after a stop."""

import argparse
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from rtbss.speech.network import FOLDER
from training import background, presence, rounds, voice
from training.material import Material


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="holds speakers/, mixed-speakers/ and sounds/")
    parser.add_argument("work", type=Path, help="for records and checkpoints: about 40 GB")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    work, seed = args.work, args.seed
    work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # the networks are too small to share out, and the result then repeats
    threadpool_limits(1)
    material = Material(args.material, work)
    presence.train(material, work, FOLDER, seed, scenes=6800, steps=5600)
    voice.train(material, work, FOLDER, seed, steps=6000)
    background.train(material, FOLDER, seed)
    rounds.train(material, work, FOLDER, seed)


if __name__ == "__main__":
    main()
