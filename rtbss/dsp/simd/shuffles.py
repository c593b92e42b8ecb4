"""Operations that move bits within a value: across its lanes, or between the halves of each."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from rtbss.dsp.simd.lanes import LANES, REAL, VECTOR


def _neighbours(distance: int) -> Any:
    def mirrored(lane: int) -> int:
        return -1 - lane if lane < 0 else min(lane, 2 * LANES - 1 - lane)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        orders = ([mirrored(lane + step) for lane in range(LANES)] for step in (-distance, distance))
        masks = (ir.Constant(ir.VectorType(ir.IntType(32), LANES), order) for order in orders)
        return builder.fadd(*(builder.shuffle_vector(args[0], args[0], mask) for mask in masks))

    @intrinsic
    def summed(typing: Any, x: Any) -> Any:
        return REAL(REAL), lower

    return summed


# The sum of the two lanes that lie so far from each lane. The ends are mirrors.
one_apart, two_apart = map(_neighbours, (1, 2))


@intrinsic
def low_half(typing: Any, x: Any) -> Any:
    """The number whose upper 16 bits are the lower 16 of `x`: so one lane can carry two bfloat16 numbers."""
    bits = ir.VectorType(ir.IntType(32), LANES)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(args[0], bits), ir.Constant(bits, [16] * LANES)), VECTOR)

    return REAL(REAL), lower
