import torch

from hastcw.nn.alignment import spread
from hastcw.nn.readout import AxisGain


def test_first_gains_make_squared_distance_proportional_to_path_length():
    # The axes are A, B, a1 and a2, and the images a1, a2, B and B, where a1 and a2 are under A.
    indicators = torch.tensor([[1.0, 0, 1, 0], [1, 0, 0, 1], [0, 1, 0, 0], [0, 1, 0, 0]])
    gain = AxisGain(4)
    gain.start_at(spread(indicators.mean(0)), unassigned=0.2)
    z = gain(indicators / indicators.std(0, correction=0))
    squared = torch.pdist(z[:3]).square()
    torch.testing.assert_close(2 * squared / squared[0], torch.tensor([2.0, 3, 3]))


def test_axes_without_a_concept_start_small():
    gain = AxisGain(3)
    gain.start_at(torch.tensor([1.5, 0.0]), unassigned=0.2)
    torch.testing.assert_close(gain(torch.ones(1, 3)), torch.tensor([[1.5, 0.2, 0.2]]))
