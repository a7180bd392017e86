"""check.py DEVICE: compares the operator with torch's own arithmetic."""

import sys

import torch
import torch_op

x = torch.linspace(-1, 1, 1000, device=sys.argv[1])
y = x.cos()
torch.testing.assert_close(torch_op.axpy(2.5, x, y), 2.5 * x + y)
