"""A prompt with images, as a transformers model takes it."""

from collections.abc import Sequence
from typing import Any

import torch

from gateway.images.decoding import decode
from gateway.images.picture import Picture


def pictured_inputs(
    processor: Any, prompt: list[int], pictures: Sequence[Picture]
) -> dict[str, Any]:
    """The processor sees only placeholders, since it would read control tokens into clients' text.

    What it makes of each is put in that one's place, in the ids and in whatever goes with them.
    """
    placeholder, images = str(processor.image_token), list(map(decode, pictures))

    def processed(images: list[Any]) -> dict[str, Any]:
        text = [placeholder * len(images)]
        return dict(
            processor(text=text, images=[images], add_special_tokens=False, return_tensors="pt")
        )

    together, singly = processed(images), (processed([image]) for image in images)
    length = together["input_ids"].shape
    rows: dict[str, list[int]] = {
        name: [] for name, value in together.items() if getattr(value, "shape", ()) == length
    }
    placeholder_id = processor.tokenizer.convert_tokens_to_ids(placeholder)
    for token in prompt:
        if token == placeholder_id:
            expansion = next(singly)
            for name, row in rows.items():
                row += expansion[name][0].tolist()
        else:
            for name, row in rows.items():
                row.append({"input_ids": token, "attention_mask": 1}.get(name, 0))
    return together | {name: torch.tensor([row]) for name, row in rows.items()}
