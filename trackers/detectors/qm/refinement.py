"""A local search that refines the chart's choice of people. It is not part of the paper.

The chart counts a sub-region as all or nothing, so one stray patch makes a phantom essential, and
a person who shows only in slivers is lost. Here each sub-region is weighted by its foreground and
each person has a cost, and the search maximises the weight covered minus the costs.
"""

import numpy as np

from camnet.sim.arrays import Bools, Floats, Ints

BASE_COST, COST_PER_NAT = 0.05, 0.15


def costs_of(likelihoods: Floats) -> Floats:
    """Each candidate's cost: the foreground, in box areas, that it alone must cover to be kept."""
    return BASE_COST - COST_PER_NAT * np.log(likelihoods)


def refine(chosen: Bools, costs: Floats, covers: Ints, weights: Floats) -> None:
    """Add, drop or swap one person at a time, while that raises Σ weights covered − Σ costs.

    `covers` is as in `SubRegions`. `chosen` is changed in place.
    """
    (regions, owners), count = covers, len(chosen)
    while True:
        people, taken = np.flatnonzero(chosen), np.flatnonzero(chosen[owners])
        covering = np.bincount(regions[taken], minlength=len(weights))[regions]
        bare, alone = np.flatnonzero(covering == 0), np.flatnonzero(covering == 1)
        # held[i, c] is the weight that candidate c covers of what only person i covers now.
        holder = np.zeros(len(weights), np.int64)
        holder[regions[taken]] = (chosen.cumsum() - 1)[owners[taken]]
        cells = holder[regions[alone]] * count + owners[alone]
        held = np.bincount(cells, weights[regions[alone]], len(people) * count).reshape(-1, count)

        gains = np.bincount(owners[bare], weights[regions[bare]], count) - costs
        gains[people] = costs[people] - held[:, people].diagonal()
        swaps = np.where(chosen, -np.inf, gains[people, None] + gains + held)
        move, best = [gains.argmax()], gains.max()
        if swaps.max(initial=-np.inf) > best:
            person, other = divmod(swaps.argmax(), count)
            move, best = [people[person], other], swaps.max()
        if best < 1e-9:
            return
        chosen[move] ^= True
