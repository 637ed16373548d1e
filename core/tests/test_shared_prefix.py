"""The shared prefix against plain transformers, one question a row."""

import math
import re
from dataclasses import replace

import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText

from pointwright.chat import Sampling, as_dicts
from pointwright.geometry import Box, Size
from pointwright.vlm.decoding import Decoder, Questions
from pointwright.vlm.grammar import Grammars
from pointwright.vlm.network import Network, Tree
from pointwright.vlm.rescoring import Sampled, sample_logprobs

INSTRUCTIONS = ["Save", 'the assistant\n{"point_2d": [1, 2]} 10 10', "<|image_pad|><image> Löschen", "Save as"]
BOXES = [Box(0, 0, 20, 20), Box(600, 300, 640, 330), None, Box(100, 200, 300, 240)]
SIZE = Size(700, 330)


@pytest.fixture(scope="module")
def network(tiny_model):
    return Network.load(tiny_model, torch.float32)


@pytest.fixture(scope="module")
def plain(tiny_model):
    return AutoModelForImageTextToText.from_pretrained(tiny_model.folder, dtype=torch.float32)


def chats_for(dialect, instructions, size=SIZE):
    image = dialect.fit(Image.effect_mandelbrot(size, (-2, -1, 1, 1), 50).convert("RGB"))
    return [dialect.prompt(image, instruction) for instruction in instructions]


def separate_row(network, chat):
    messages = as_dicts(chat, lambda image: {"type": "image", "image": image})
    return network.tokenizer.processor.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )


def shared_logprobs(network, instructions):
    dialect = network.tokenizer.dialect
    prompts = network.tokenizer.prompts(chats_for(dialect, instructions))
    replies = network.tokenizer.replies([dialect.answer(box, SIZE) for box in BOXES])
    return network.reply_logprobs([Tree(network.encode(prompts), prompts.branches, replies)]), replies


@pytest.mark.parametrize("instructions", [INSTRUCTIONS, ["Save"], ["Save", "Save"]])
def test_the_training_prefix_is_the_inference_prompt(network, instructions):
    chats = chats_for(network.tokenizer.dialect, instructions)
    prompts = network.tokenizer.prompts(chats)
    for chat, branch in zip(chats, prompts.branches, strict=True):
        row = separate_row(network, chat)
        assert prompts.prefix + branch == row["input_ids"][0].tolist()
        assert torch.equal(prompts.pixels["pixel_values"], row["pixel_values"])


def test_loss_and_gradients_equal_separate_rows(network, plain):
    logprobs, replies = shared_logprobs(network, INSTRUCTIONS)
    (-torch.cat(logprobs).sum()).backward()

    for chat, reply, ours in zip(chats_for(network.tokenizer.dialect, INSTRUCTIONS), replies, logprobs, strict=True):
        row, reply = dict(separate_row(network, chat)), torch.tensor([reply])
        row["labels"] = torch.cat([torch.full_like(row["input_ids"], -100), reply], dim=1)
        for name, tail in [("input_ids", reply), ("attention_mask", reply * 0 + 1), ("mm_token_type_ids", reply * 0)]:
            if name in row:
                row[name] = torch.cat([row[name], tail], dim=1)
        loss = plain(**row).loss * reply.numel()
        loss.backward()
        assert -ours.sum().item() == pytest.approx(loss.item(), rel=1e-5)

    expected = dict(plain.named_parameters())
    compared = [(name, weight) for name, weight in network.module.named_parameters() if weight.grad is not None]
    assert len(compared) > 25
    for name, weight in compared:
        assert (weight.grad - expected[name].grad).norm() <= 1e-3 * expected[name].grad.norm(), name


def test_screens_packed_into_one_row_do_not_see_each_other(network):
    dialect, trees = network.tokenizer.dialect, []
    for size, instructions in [(SIZE, INSTRUCTIONS), (Size(300, 600), ["Open", "Close the window"])]:
        prompts = network.tokenizer.prompts(chats_for(dialect, instructions, size))
        replies = network.tokenizer.replies([dialect.answer(BOXES[0], size)] * len(instructions))
        trees.append(Tree(network.encode(prompts), prompts.branches, replies))
    apart = [logprobs for tree in trees for logprobs in network.reply_logprobs([tree])]
    torch.testing.assert_close(network.reply_logprobs(trees), apart, atol=1e-4, rtol=0)


@torch.no_grad()
def test_branches_do_not_leak(network):
    before, _ = shared_logprobs(network, INSTRUCTIONS)
    after, _ = shared_logprobs(network, ["something else, and much longer", *INSTRUCTIONS[1:]])
    assert not torch.allclose(before[0], after[0], atol=1e-3)
    torch.testing.assert_close(before[1:], after[1:], atol=1e-4, rtol=0)


def test_the_bf16_routes_agree_with_fp32(tiny_model, network):
    fast, exact = (
        torch.cat(shared_logprobs(each, INSTRUCTIONS)[0])
        for each in (Network.load(tiny_model, torch.bfloat16), network)
    )
    assert (fast - exact).abs().mean() < 0.1 * exact.std()


def test_decoding_together_equals_generate_one_by_one(network, plain):
    chats = chats_for(network.tokenizer.dialect, INSTRUCTIONS)
    prompts = network.tokenizer.prompts(chats)
    replies = Decoder(network).replies(network.encode(prompts), prompts.branches, Sampling(6))
    for chat, reply in zip(chats, replies, strict=True):
        row = separate_row(network, chat)
        ids = plain.generate(**row, max_new_tokens=6, do_sample=False)[0, row["input_ids"].shape[1] :]
        assert [token.text for token in reply.tokens] == [network.tokenizer.text.decode([token]) for token in ids]


def test_the_grammar_makes_even_a_random_model_answer(network):
    dialect = network.tokenizer.dialect
    prompts = network.tokenizer.prompts(chats_for(dialect, INSTRUCTIONS))
    sampling = Sampling(dialect.max_answer_tokens, temperature=1, regex=dialect.answer_pattern)
    for reply in Decoder(network).replies(network.encode(prompts), prompts.branches, sampling):
        assert re.fullmatch(dialect.answer_pattern, reply.text)
        assert not reply.cut_off


def asked_about(network, size, instructions):
    chats = chats_for(network.tokenizer.dialect, instructions, size)
    prompts = network.tokenizer.prompts(chats)
    return chats, Questions(network.encode(prompts), prompts.branches, seed=7)


def row_logprob(network, plain, chat, ids, matcher, temperature):
    """transformers' own forward pass, with the grammar walked token by token."""
    row, reply = dict(separate_row(network, chat)), torch.tensor([ids])
    for name, tail in [("input_ids", reply), ("attention_mask", reply * 0 + 1), ("mm_token_type_ids", reply * 0)]:
        if name in row:
            row[name] = torch.cat([row[name], tail], dim=1)
    total = 0
    for logits, token in zip(plain(**row, logits_to_keep=len(ids) + 1).logits[0], ids, strict=False):
        allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8) > 0
        if not matcher.compute_ff_tokens():
            total += (logits / temperature).masked_fill(~allowed, -torch.inf).log_softmax(0)[token]
        matcher.consume_token(token)
    return total


def test_sampled_replies_have_the_logprobs_and_gradients_of_separate_rows(network, plain):
    tokenizer, sampling = network.tokenizer, replace(network.tokenizer.dialect.sampling, temperature=0.8)
    screens = [asked_about(network, Size(330, 200), INSTRUCTIONS[:2]), asked_about(network, Size(200, 400), ["Open"])]
    drafts = Decoder(network).samples([asked for _, asked in screens], sampling, 4)
    assert [sum(draft.count for draft in own) for own in drafts] == [8, 4]
    assert len(drafts[0]) > 2
    sampled = [Sampled(asked.prefix, asked.branches, own) for (_, asked), own in zip(screens, drafts, strict=True)]
    ours = sample_logprobs(network, sampled, 0.8)
    grammars = Grammars(tokenizer.text, plain.config.get_text_config().vocab_size, tokenizer.end_of_turn)
    theirs = torch.stack(
        [
            row_logprob(network, plain, chats[draft.question], draft.ids, *grammars.matchers(sampling, 1), 0.8)
            for (chats, _), own in zip(screens, drafts, strict=True)
            for draft in own
        ]
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    drawn = torch.tensor([sum(draft.logprobs) for own in drafts for draft in own])
    torch.testing.assert_close(sample_logprobs(network, sampled, 1), drawn, atol=1e-3, rtol=0)

    pull = torch.linspace(-1, 2, len(ours))
    layers = [
        [each for name, each in side.named_parameters() if "_model.layers" in name] for side in (network.module, plain)
    ]
    assert len(layers[0]) > 25
    for got, wanted in zip(*map(torch.autograd.grad, (ours @ pull, theirs @ pull), layers), strict=True):
        assert (got - wanted).norm() <= 2e-3 * wanted.norm()


@pytest.mark.parametrize("tiny_model", ["tiny_smol"], indirect=True)
def test_samples_come_as_often_as_their_probability_says_whatever_is_beside_them(network):
    sampling, decoder = Sampling(8, temperature=2, regex="[0-2][0-2]"), Decoder(network)
    asked, other = (asked_about(network, SIZE, [word])[1] for word in ("Save", "Open"))
    (drafts,), (_, beside) = decoder.samples([asked], sampling, 4000), decoder.samples([other, asked], sampling, 4000)
    assert [(each.ids, each.count) for each in drafts] == [(each.ids, each.count) for each in beside]
    logprobs = sample_logprobs(network, [Sampled(asked.prefix, asked.branches, drafts)], 2).tolist()
    assert [each.count / 4000 for each in drafts] == pytest.approx(list(map(math.exp, logprobs)), abs=0.025)
