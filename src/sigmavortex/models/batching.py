"""Length-sorted batches under a token budget."""

from collections.abc import Sequence


def length_batches(lengths: Sequence[int], budget: int, pad: bool) -> list[list[int]]:
    """Indices, longest first, so that no padded batch exceeds the budget. Without `pad` a batch has one length."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        width = lengths[batches[-1][0]] if batches else 0
        if batches and (len(batches[-1]) + 1) * width <= budget and (pad or lengths[index] == width):
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches
