"""The precision that training computes in."""

import torch


def fastest_precision(device: str) -> torch.autocast:
    """bfloat16 where the device has it. Emulated, it is many times slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.autocast(device, torch.bfloat16, bool(native))
