import torch

from torch_op import _C


def axpy(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """a * x + y for float32 tensors, on the device's current stream."""
    if x.is_cuda:
        stream = torch.cuda.current_stream(x.device)
    else:
        stream = torch.Stream(stream_id=0, device_index=0, device_type=0)
    return _C.axpy(a, x.contiguous(), y.contiguous(), stream)
