"""Generate text with a pretrained GPT-2, and fine-tune it for a few steps, on any backend.

The default model is DistilGPT2 (Hugging Face, Apache 2.0). The first run downloads its 350 MB.
"""

import argparse
import json
import math
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import unified as un

try:
    import huggingface_hub
    import safetensors.numpy
    import tokenizers
except ModuleNotFoundError as missing:
    sys.exit(f'{missing}. Install what the examples need: pip install -e ".[examples]"')

MODEL = "distilbert/distilgpt2"
FILES = ("config.json", "model.safetensors", "tokenizer.json")
PROMPT = "The best way to understand a program is"
TEXT = (
    "The best way to understand a program is to write it once and run it three times: on NumPy "
    "to debug it, as a graph to inspect it, and on XLA to make it fast."
)
NEW_TOKENS = 20
STEPS = 5
LEARNING_RATE = 1e-4

# What the model below takes for granted, by the names of config.json.
ARCHITECTURE = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


class InputError(Exception):
    """Something that the user must put right."""


class Config(NamedTuple):
    n_layer: int
    n_head: int
    n_embd: int
    n_positions: int
    layer_norm_epsilon: float
    eos_token_id: int


# The model. `params` maps the names of the checkpoint to tensors.


def linear(params, name, x):
    return x @ params[f"{name}.weight"] + params[f"{name}.bias"]


def norm(params, name, x, config):
    weight, bias = params[f"{name}.weight"], params[f"{name}.bias"]
    return un.nn.layer_norm(x, weight, bias, eps=config.layer_norm_epsilon)


def attention(params, name, x, positions, config, memory=None):
    """Let each token look at those up to its position. `memory` keeps their keys and values."""
    heads = un.reshape(linear(params, f"{name}.c_attn", x), (len(x), 3, config.n_head, -1))
    if memory is not None:
        memory[positions] = heads[:, 1:]
    keys, values = un.unstack(heads[:, 1:] if memory is None else memory, axis=1)
    is_visible = un.arange(len(keys)) <= positions[:, None]
    by_head = [un.moveaxis(part, 1, 0) for part in (heads[:, 0], keys, values)]
    mixed = un.moveaxis(un.nn.attention(*by_head, mask=is_visible), 0, 1)
    return linear(params, f"{name}.c_proj", un.reshape(mixed, x.shape))


def mlp(params, name, x):
    hidden = un.nn.gelu(linear(params, f"{name}.c_fc", x), approximate=True)
    return linear(params, f"{name}.c_proj", hidden)


def transform(params, tokens, positions, config, memories=None):
    """Return one vector for each token."""
    x = un.take(params["wte.weight"], tokens, axis=0) + params["wpe.weight"][positions]
    for layer, memory in enumerate(memories or [None] * config.n_layer):
        normed = norm(params, f"h.{layer}.ln_1", x, config)
        x = x + attention(params, f"h.{layer}.attn", normed, positions, config, memory)
        x = x + mlp(params, f"h.{layer}.mlp", norm(params, f"h.{layer}.ln_2", x, config))
    return norm(params, "ln_f", x, config)


def loss(params, tokens, config):
    """Return the mean cross-entropy of each token after the first, given those before it."""
    x = transform(params, tokens[:-1], un.arange(len(tokens) - 1), config)
    return un.mean(un.nn.cross_entropy(x @ params["wte.weight"].T, tokens[1:]))


def next_logits(params, tokens, positions, memories, config):
    """Add tokens to the memories, in place, and score each candidate for the token after them."""
    return params["wte.weight"] @ transform(params, tokens, positions, config, memories)[-1]


# Using it.


def generate(params, config, prompt, count, temperature=0.0, seed=0):
    """Yield up to `count` tokens after those of `prompt`: at a temperature of 0, the likeliest.

    The memories have their full length from the start, and positions are tensors. So the step is
    compiled twice only: for the prompt, and for one token.
    """
    step = un.function(partial(next_logits, config=config))
    shape = (len(prompt) + count, 2, config.n_head, config.n_embd // config.n_head)
    memories = [un.zeros(shape, un.float32) for _ in range(config.n_layer)]
    tokens, positions = un.asarray(prompt), un.arange(len(prompt))
    for key in un.random.split(un.random.key(seed), count):
        logits = step(params, tokens, positions, memories)
        token = (
            un.random.categorical(key, logits / temperature) if temperature else un.argmax(logits)
        )
        if token.item() == config.eos_token_id:
            return
        yield token.item()
        tokens, positions = token[None], positions[-1:] + 1


def fine_tune(params, config, tokens, steps, learning_rate=LEARNING_RATE):
    """Take steps of Adam on one text, in place, and yield the loss before each."""
    optimiser = un.optim.adamw(learning_rate, weight_decay=0.0)
    state = un.tree_map(un.Variable, optimiser.init(params))

    # Updates in place let a backend reuse the memory of the weights, and of Adam's averages.
    @un.function
    def train_step(params, state, tokens):
        value, gradients = un.value_and_grad(loss)(params, tokens, config)
        updates, next_state = optimiser.update(gradients, state, params)
        un.tree_map(un.Variable.assign, state, next_state)
        for name, update in updates.items():
            params[name] += update
        return value

    for _ in range(steps):
        yield train_step(params, state, un.asarray(tokens)).item()


# Loading it.


def locate(source):
    """Return the folder of a model, after a download if `source` is a name on the hub."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or source.startswith(".") or source.count("/") > 1:
            raise InputError(f"there is no folder {source}")
        try:
            folder = Path(huggingface_hub.snapshot_download(source, allow_patterns=FILES))
        except Exception as error:  # the hub's client passes on those of its HTTP library
            raise InputError(
                f"there is no folder {source}, and the hub did not give a model of that name "
                f"({type(error).__name__})"
            ) from error
    if absent := [name for name in FILES if not (folder / name).is_file()]:
        raise InputError(f"{source} lacks {', '.join(absent)}")
    return folder


def load(source=MODEL):
    """Return the parameters, on the active backend, the configuration and the tokenizer."""
    folder = locate(str(source))
    try:
        settings = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        for name, expected in ARCHITECTURE.items():
            if settings.get(name, expected) != expected:
                raise ValueError(f"its {name} is {settings[name]!r}, not {expected!r}")
        config = Config(*[settings[name] for name in Config._fields])
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        params = {
            name.removeprefix("transformer."): un.asarray(array, un.float32)
            for name, array in safetensors.numpy.load_file(folder / "model.safetensors").items()
            if not name.endswith((".attn.bias", ".masked_bias", "lm_head.weight"))  # masks, a copy
        }
    except Exception as error:  # tokenizers raises no narrower class
        raise InputError(f"{source} cannot be read as a GPT-2: {error}") from error
    return params, config, tokenizer


def encode(tokenizer, what, text, least, most):
    tokens = tokenizer.encode(text).ids
    if not least <= len(tokens) <= most:
        problem = "too short" if len(tokens) < least else "too long"
        raise InputError(f"{what} is {problem}: {len(tokens)} tokens, where {least} to {most} fit")
    return tokens


# The command line.


class Parser(argparse.ArgumentParser):
    def error(self, message):
        self.exit(2, f"{self.prog}: {message}\n")


def parse(arguments):
    parser = Parser(
        description=__doc__.partition("\n")[0],
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--backend", default="jax", choices=un.list_backends(), help="where the model runs")
    add("--model", default=MODEL, help="a name on the Hugging Face hub, or a folder")
    add("--prompt", default=PROMPT, help="the text to continue")
    add("--tokens", type=int, default=NEW_TOKENS, help="how many tokens to generate, at most")
    add("--temperature", type=float, default=0.0, help="0 takes the likeliest token; 1 samples")
    add("--seed", type=int, default=0, help="for sampling")
    add("--text", default=TEXT, help="the text to fine-tune on")
    add("--steps", type=int, default=STEPS, help="steps of fine-tuning")
    add("--learning-rate", type=float, default=LEARNING_RATE, help="of Adam")
    options = parser.parse_args(arguments)
    for name in ("tokens", "temperature", "steps", "learning_rate"):
        if not 0 <= getattr(options, name) < math.inf:
            parser.error(f"--{name.replace('_', '-')} must be finite, and 0 or more")
    if not options.prompt:
        parser.error("the prompt is empty")
    return parser, options


def run(options):
    params, config, tokenizer = load(options.model)
    room = config.n_positions - options.tokens
    if room < 1:
        raise InputError(f"--tokens must be less than the model's {config.n_positions} positions")
    prompt = encode(tokenizer, "the prompt", options.prompt, 1, room)
    text = (
        encode(tokenizer, "the text", options.text, 2, config.n_positions) if options.steps else []
    )

    def show(title):
        tokens = generate(params, config, prompt, options.tokens, options.temperature, options.seed)
        print(f"{title}:\n{tokenizer.decode([*prompt, *tokens])}\n", flush=True)

    show(f"{options.model} on {options.backend}")
    if options.steps:
        losses = fine_tune(params, config, text, options.steps, options.learning_rate)
        for step, value in enumerate(losses, start=1):
            print(f"step {step}: loss {value:.4f}", flush=True)
        show("\nAfter fine-tuning")


def main(arguments=None):
    parser, options = parse(arguments)
    try:
        with un.backend(options.backend):
            run(options)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
