"""One ResNet-18 inference with seeded weights: cuDNN, cuBLAS and PyTorch's own kernels."""
import hashlib

import torch
import torchvision

torch.manual_seed(1)
model = torchvision.models.resnet18().eval().cuda()
with torch.no_grad():
    scores = model(torch.randn(2, 3, 224, 224, device="cuda")).softmax(dim=1)
print(hashlib.sha256(scores.cpu().numpy().tobytes()).hexdigest())
