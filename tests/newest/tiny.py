"""Checkpoints of seeded noise. Any slip in their caches changes what they write."""

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
_SIZES = {
    "vocab_size": 320,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.2,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
KINDS = {
    "dense": ("qwen2", {}),
    "moe": ("qwen3_moe", _EXPERTS),
    "mla": ("deepseek_v2", {"first_k_dense_replace": 1, "n_routed_experts": 4, **_EXPERTS}),
    "hybrid": (
        "qwen3_next",
        {
            **_EXPERTS,
            "layer_types": ["linear_attention", "full_attention"],
            "shared_expert_intermediate_size": 128,
            "head_dim": 64,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 2,
        },
    ),
}


def write_model(kind, folder, seed=0):
    # With no merges, a text has one spelling, which a drafter can guess even of noise.
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator([], 258, special_tokens=["<s>", "</s>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = _TEMPLATE
    tokenizer.save_pretrained(folder)
    name, fields = KINDS[kind]
    torch.manual_seed(seed)
    config = AutoConfig.for_model(name, **_SIZES, **fields)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder
