"""Muon for the convolutions and AdamW for the rest: in a short training it learns far more than AdamW alone.

Muon (Jordan and others, 2024) steps along the orthogonalised momentum. Torch's and Ultralytics' own Muon
do that in bfloat16, which most CPUs only emulate.
"""

from typing import Any

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimiser:
    def __init__(self, model: Any) -> None:
        import torch

        hidden = [module.conv.weight for module in model.modules() if hasattr(module, "bn")]
        # Depthwise filters and the first layer, which have at most 3 input channels, are left to AdamW.
        self._filters = [weight for weight in hidden if weight.shape[1] > 3]
        self._momenta = [torch.zeros_like(weight) for weight in self._filters]
        taken = {id(weight) for weight in self._filters}
        rest = [weight for weight in model.parameters() if weight.requires_grad and id(weight) not in taken]
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.0, foreach=True)

    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for weight, momentum in zip(self._filters, self._momenta, strict=True):
            if weight.grad is not None:
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                matrix = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
                size = 0.2 * max(matrix.shape) ** 0.5  # As large as AdamW's steps, so one rate suits both.
                weight.data.mul_(1 - rate * _WEIGHT_DECAY)
                weight.data.sub_(_orthogonalised(matrix).reshape(weight.shape), alpha=rate * size)


def _orthogonalised(matrix: Any) -> Any:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
