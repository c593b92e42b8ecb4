"""rtbss methods"""

from rtbss.methods.table import METHODS


def command() -> None:
    """List the separation methods: what each needs, how many sources it takes, and what it suits."""
    for name, row in METHODS.items():
        needs = "2+ microphones" if row.needs == "array" and not row.mono else f"{row.fewest_channels}+ channels"
        print(f"{name:<11} {needs:<15} {row.sources:<24} {row.suits}")
