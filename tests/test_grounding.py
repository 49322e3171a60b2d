"""Checking captions against their pictures, with words whose meanings are the axes of the features."""

import pytest
import torch
from tiny import tiny_model
from transformers import AutoModel

from densecap_hf.decoding import Caption, Rules, beam_search
from densecap_hf.models.grounding import Grounding
from densecap_hf.repeats import tell_apart
from densecap_hf.tokenization import BOS, EOS, build_tokenizer
from training.simulation.people import Directions, people
from training.simulation.subjects import subject_sentences

VISIBLE = ["flower", "man", "cooks", "stirs", "pasta", "sings"]
WORDS = [*VISIBLE, "a", "the", "is", "shown", "woman", "person", "his", "her"]
TOKENIZER = build_tokenizer(WORDS)


def ids(sentence):
    return TOKENIZER.convert_tokens_to_ids(sentence.split())


def picture(**amounts):
    return torch.tensor([amounts.get(word, 0.0) for word in [*VISIBLE, "other", "nobody", "her", *range(7)]])


def grounding():
    vectors = torch.zeros(len(TOKENIZER), 16)
    vectors[ids(" ".join(VISIBLE))] = 0.5 * torch.eye(16)[: len(VISIBLE)]
    who = people(TOKENIZER.get_vocab(), Directions(picture(nobody=-1), picture(her=1)))
    return Grounding.of(vectors, {ids("flower")[0]: ids("a flower is shown")}, who)


def searched(best, *others):
    return Caption(ids(best), -1, [Caption(ids(each), -1.2) for each in others])


def checked(seen, written, never=""):
    (caption,) = grounding()(
        seen[None], [searched(*written)], ids(never), lambda _, words: Caption(words, -9)
    )
    return " ".join(TOKENIZER.convert_ids_to_tokens(caption.words))


@pytest.mark.parametrize(
    ("seen", "never", "replaced"),
    [
        (picture(flower=1), "", True),
        (picture(flower=1, man=0.5), "", False),
        (picture(flower=0.3, other=1), "", False),
        (picture(sings=1), "", False),
        (picture(flower=1), "flower", False),
    ],
    ids=["names nothing", "names something", "unclear", "not a thing", "a barred word"],
)
def test_a_caption_is_replaced_only_if_it_names_nothing_of_a_clear_picture(seen, never, replaced):
    assert checked(seen, ["a man cooks"], never) == ("a flower is shown" if replaced else "a man cooks")


@pytest.mark.parametrize(
    ("seen", "written", "told"),
    [
        (picture(cooks=1, pasta=1), ["a man cooks", "pasta cooks"], "a man cooks"),
        (
            picture(cooks=1, pasta=1, nobody=1),
            ["a man cooks", "man cooks pasta", "pasta cooks"],
            "pasta cooks",
        ),
        (picture(cooks=1, nobody=1), ["a man cooks", "pasta sings"], "a man cooks"),
        (picture(cooks=0.5, flower=1, nobody=1), ["a man cooks", "pasta cooks"], "a flower is shown"),
        (picture(cooks=1, pasta=1, nobody=1), ["stirs pasta", "pasta cooks"], "stirs pasta"),
    ],
    ids=["somebody", "nobody", "runner-up is wrong", "a plain caption is better", "claims nobody"],
)
def test_a_picture_with_nobody_in_it_is_not_said_to_show_a_man(seen, written, told):
    assert checked(seen, written) == told


class Habit:
    """A decoder whose next word depends on the last alone. Barred from "man", it would sooner say "pasta"."""

    def __init__(self, subjects, events):
        self.events, self.device = events, torch.device("cpu")
        self.chances = torch.zeros(len(TOKENIZER), len(TOKENIZER))
        self.chances[BOS, ids(subjects + " pasta")] = torch.tensor([0.8, 0.03, 0.02, 0.15])
        self.chances[ids("man woman person"), ids("cooks")] = 1
        self.chances[ids("cooks pasta"), EOS] = 1

    def step(self, words):
        return self.chances[words]

    def keep(self, events, beams):
        pass


@pytest.mark.parametrize(
    ("habit", "told"),
    [
        ("man woman person", ["man", "woman", "man", "person", "woman", "man"]),
        ("woman man person", ["woman", "woman", "man", "person", "woman", "woman"]),
    ],
)
def test_a_gender_is_said_only_if_the_picture_allows_it_and_the_action_stays(habit, told):
    hands = {"other": 1, "nobody": 0.05}
    seen = [picture(other=1), picture(other=1, her=0.2), picture(other=1, her=-0.2)]
    seen += [picture(**hands), picture(**hands, her=0.2), picture(nobody=1)]
    decoder = grounding().people.restrict(Habit(habit, len(seen)), torch.stack(seen))
    found = beam_search(decoder, Rules(max_words=3), width=3)
    assert [caption.words for caption in found] == [ids(f"{who} cooks") for who in told]


def test_the_second_person_of_a_caption_may_be_of_either_gender():
    decoder = grounding().people.restrict(Habit("man woman person", 1), picture(her=1)[None])
    words = torch.tensor([[BOS, BOS]])
    assert decoder.step(words)[0, :, ids("man")[0]].tolist() == [0, 0]
    decoder.keep(torch.tensor([0]), torch.tensor([[0, 1]]))
    decoder.step(torch.tensor([ids("pasta woman")]))
    decoder.keep(torch.tensor([0]), torch.tensor([[1, 0]]))
    assert decoder.step(words)[0, :, ids("man")[0]].tolist() == pytest.approx([0.8, 0])


def test_every_pronoun_follows_a_clear_picture():
    habit = Habit("man woman person", 3)
    habit.chances[ids("his")[0], ids("his her")] = torch.tensor([0.6, 0.1])
    seen = torch.stack([picture(her=1), picture(her=-1), picture(other=1, nobody=0.05)])
    chances = grounding().people.restrict(habit, seen).step(torch.tensor([ids("his")] * 3))
    torch.testing.assert_close(chances[:, 0, ids("his her")], torch.tensor([[0, 0.7], [0.7, 0], [0.6, 0.1]]))


@torch.no_grad()
def test_a_plain_caption_has_the_ensembles_own_probability_and_survives_saving(tmp_path):
    model, _ = tiny_model(words=WORDS)
    model.set_grounding(grounding())
    model.save_pretrained(tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    for member in model.captioners.values():
        member.word_bias.weight[ids("flower")] = -8
    inputs = *model.read(picture(flower=1).expand(1, 3, -1), torch.tensor([3])), torch.tensor([[0, 0, 3]])
    (caption,) = model.caption(*inputs, model.rules(TOKENIZER))
    assert caption.words == ids("a flower is shown")
    labels = torch.tensor([[*caption.words, EOS]])
    members = torch.stack([member(*inputs, labels).log_probabilities for member in model.captioners.values()])
    assert caption.log_probability == pytest.approx(float(members.exp().mean(dim=0).log().sum()), abs=1e-3)


@pytest.mark.parametrize(
    ("seen", "written", "told"),
    [
        (picture(man=1, cooks=1), ["the man cooks", "a man stirs"], "a man cooks"),
        (picture(man=1, stirs=1), ["a man cooks", "a man sings", "a man stirs"], "a man stirs"),
        (picture(man=1, cooks=1, other=1), ["a man cooks", "a man sings"], "a man cooks"),
        (picture(man=1, cooks=1, other=1), ["a man cooks", "the man cooks"], "a man cooks"),
        (picture(man=1, cooks=1), ["a man sings", "a man stirs"], "a man sings"),
    ],
    ids=["same scene", "new action", "runner-up is wrong", "runner-up only rewords", "no repeat"],
)
def test_a_repeat_is_told_apart_only_by_what_the_picture_shows(seen, written, told):
    captions = [searched("a man cooks"), searched(*written)]
    found = tell_apart(captions, torch.stack([picture(man=1, cooks=1), seen]), grounding())
    assert [caption.words for caption in found] == [ids("a man cooks"), ids(told)]


def test_a_plain_sentence_takes_its_article_and_number_from_how_people_use_the_word():
    sentences = [
        "a man talks about the moon",
        "a red owl sits near an owl",
        "a girl looks at some owls",
        "a bowl of pasta is given to him",
        "they talk about cooking with him",
        "people talk about a murder",
    ]
    plain = subject_sentences(sentence.split() for sentence in sentences * 3)
    assert sorted(map(" ".join, plain.values())) == [
        "a bowl is shown",
        "an owl is shown",
        "owls are shown",
        "pasta is shown",
        "the moon is shown",
    ]
