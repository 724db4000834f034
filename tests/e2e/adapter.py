"""A LoRA adapter of seeded noise, which changes any answer."""

import json

import torch
from safetensors.torch import save_file
from transformers import AutoConfig

RANK = 8


def write_adapter(model, folder):
    config = AutoConfig.from_pretrained(model)
    noise = torch.Generator().manual_seed(0)
    shapes = {"A": (RANK, config.hidden_size), "B": (config.hidden_size, RANK)}
    weights = {
        f"base_model.model.model.layers.{layer}.self_attn.o_proj.lora_{half}.weight": torch.randn(
            shape, generator=noise
        )
        for layer in range(config.num_hidden_layers)
        for half, shape in shapes.items()
    }
    save_file(weights, folder / "adapter_model.safetensors")
    settings = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": ["o_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(settings))
    return folder
