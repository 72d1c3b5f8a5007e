import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
import torch

import unified as un
from examples import gpt2

WORDS = [f"w{number}" for number in range(30)]
TOKENS = [3, 1, 4, 1, 5, 9, 2, 6]


@pytest.fixture(scope="module")
def transformers():
    import transformers  # seconds that the other files need not wait for

    return transformers


@pytest.fixture(scope="module")
def peer(transformers):
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 2, "n_embd": 8, "n_positions": 16, "vocab_size": len(WORDS)}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    for parameter in model.parameters():  # the biases start at 0, where a fault could hide
        torch.nn.init.normal_(parameter, std=0.7)
    return model


@pytest.fixture(scope="module")
def folder(peer, tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    peer.save_pretrained(path)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w1"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(path / "tokenizer.json"))
    return path


def assert_matches(peer, tokens, value, gradients):
    # In float32, PyTorch's cross-entropy of 50,257 classes puts errors of 1e-2 in its gradients.
    batch = torch.tensor([tokens])
    expected = torch.nn.functional.cross_entropy(peer(batch).logits[0, :-1].double(), batch[0, 1:])
    names, sources = zip(*peer.transformer.named_parameters(), strict=True)
    assert value.dtype == un.float32
    assert value.item() == pytest.approx(expected.item(), rel=1e-4)
    assert gradients.keys() == set(names)
    for name, g in zip(names, torch.autograd.grad(expected, sources), strict=True):
        assert abs(gradients[name].numpy() - g.numpy()).max() < 1e-3 * g.abs().max(), name


def greedy(peer, prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(peer(torch.tensor([tokens])).logits[0, -1].argmax().item())
    return tokens[len(prompt) :]


def test_the_loss_and_gradients_are_pytorchs(mode, peer, folder):
    params, config, _ = gpt2.load(folder)
    step = mode(un.value_and_grad(lambda params, tokens: gpt2.loss(params, tokens, config)))
    assert_matches(peer, TOKENS, *step(params, un.asarray(TOKENS)))


def test_generating_compiles_twice_and_gives_pytorchs_tokens(backend, peer, folder, monkeypatch):
    params, config, _ = gpt2.load(folder)
    traces, next_logits = [], gpt2.next_logits

    def counted(*args, **kwargs):
        traces.append(None)
        return next_logits(*args, **kwargs)

    monkeypatch.setattr(gpt2, "next_logits", counted)
    expected = greedy(peer, TOKENS[:3], 13)
    assert len(set(expected)) > 1
    assert list(gpt2.generate(params, config, TOKENS[:3], 13)) == expected
    assert len(traces) == 2


def test_generating_stops_at_the_end_token(peer, folder):
    params, config, _ = gpt2.load(folder)
    expected = greedy(peer, TOKENS, 8)
    found = gpt2.generate(params, config._replace(eos_token_id=expected[-1]), TOKENS, 8)
    assert list(found) == expected[: expected.index(expected[-1])]


def test_sampling_follows_the_seed(folder):
    params, config, _ = gpt2.load(folder)
    a, b, c = (list(gpt2.generate(params, config, [3], 8, 2.0, seed)) for seed in (1, 1, 2))
    assert a == b != c


def test_fine_tuning_follows_pytorchs_adam(transformers, folder):
    params, config, _ = gpt2.load(folder)
    model, batch = transformers.GPT2LMHeadModel.from_pretrained(folder), torch.tensor([TOKENS])
    optimiser, expected = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(4):
        optimiser.zero_grad()
        value = model(batch, labels=batch).loss
        value.backward()
        optimiser.step()
        expected.append(value.item())
    found = list(gpt2.fine_tune(params, config, TOKENS, 4, 0.01))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_the_script_generates_and_lowers_the_loss(peer, folder):
    options = ["--prompt", "w3 w1", "--tokens", "4", "--text", "w3 w1 w4 w1 w5", "--steps", "3"]
    command = [sys.executable, gpt2.__file__, "--model", folder, "--backend", "graph", *options]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[1].split() == [WORDS[token] for token in [3, 1, *greedy(peer, [3, 1], 4)]]
    losses = [float(line.split()[-1]) for line in lines if line.startswith("step")]
    assert losses[0] > losses[1] > losses[2]


def refusal(capsys, folder, *arguments):
    with pytest.raises(SystemExit, match="2"):
        gpt2.main(["--model", str(folder), "--backend", "numpy", "--tokens", "4", *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--model", "./nowhere"], "there is no folder ./nowhere"),
        (["--backend", "jaks"], "invalid choice: 'jaks'"),
        (["--prompt", ""], "the prompt is empty"),
        (["--prompt", "w2 " * 13], "the prompt is too long: 13 tokens, where 1 to 12 fit"),
        (["--text", "w2"], "the text is too short"),
        (["--tokens", "16"], "less than the model's 16 positions"),
        (["--steps", "-1"], "--steps must be"),
    ],
)
def test_a_wrong_call_gets_one_line(capsys, folder, arguments, expected):
    assert expected in refusal(capsys, folder, *arguments)


def test_a_wrong_folder_gets_one_line(capsys, folder, tmp_path):
    assert "lacks config.json, model.safetensors, tokenizer.json" in refusal(capsys, tmp_path)
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").write_bytes(b"damaged")
    assert "cannot be read as a GPT-2" in refusal(capsys, tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    assert "its model_type is 'bert'" in refusal(capsys, tmp_path)


def test_distilgpt2_matches_pytorch(transformers):
    params, config, tokenizer = gpt2.load()
    tokens = tokenizer.encode(gpt2.PROMPT).ids
    peer = transformers.GPT2LMHeadModel.from_pretrained(gpt2.locate(gpt2.MODEL))
    assert_matches(peer, tokens, *un.value_and_grad(gpt2.loss)(params, un.asarray(tokens), config))
    assert list(gpt2.generate(params, config, tokens, 3)) == greedy(peer, tokens, 3)
