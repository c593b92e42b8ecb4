"""The delay and the clicks of an output whose clock differs from the input's: python -m benchmarks.clocks"""

import numpy as np

from tests.support.clocks import simulate


def main() -> None:
    still = np.median(simulate(10, 0).delays)
    for ppm in (200, -200):
        outcome = simulate(3600, ppm)
        low, high = 1000 * (np.array([outcome.delays.min(), outcome.delays.max()]) - still)
        print(
            f"{ppm:+d} ppm for an hour: delay {low:+.2f} to {high:+.2f} ms from that on one clock,"
            f" {outcome.jitter_buffer.gaps} gaps, largest click {20 * np.log10(outcome.roughness.max()):.0f} dB"
        )


if __name__ == "__main__":
    main()
