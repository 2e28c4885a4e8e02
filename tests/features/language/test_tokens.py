import polars as pl

from tocsin.features.language.tokens import END_OF_FIELD, Characters, Vocabulary, texts_of
from tocsin.features.logs.lines import Bins, Field
from tocsin.records import limits


def test_fields_become_text_whatever_their_type():
    fields = [
        Field(name="status"),
        Field(name="size", bins=Bins(unit=1, step=1)),
        Field(name="absent"),
        Field(name="absent size", bins=Bins(unit=1, step=1)),
    ]
    events = pl.DataFrame({"status": [404.0, None], "size": [19, 21]})
    assert texts_of(events, fields).rows() == [("404", "~19.1", "", ""), ("", "~19.1", "", "")]


def test_words_seen_once_or_in_another_field_are_unknown():
    lines = pl.DataFrame({"a": ["x", "x", "y", "", ""], "b": ["y", "y", "z", "z", "x"]})
    vocabulary = Vocabulary.empty(2).grown(lines)
    assert vocabulary.table["word"].to_list() == [None, "", "x", None, "y", "z"]
    assert vocabulary.spell(lines).tokens.tolist() == [[2, 4], [2, 4], [0, 5], [1, 5], [1, 3]]
    assert Vocabulary.from_tensors(vocabulary.tensors()).table.equals(vocabulary.table)


def test_a_full_vocabulary_gives_up_the_words_least_used_of_late(monkeypatch):
    monkeypatch.setattr(limits, "VOCABULARY_WORDS", 3)
    old = Vocabulary.empty(1).grown(pl.DataFrame({"a": list("ppppppqqqrr")}))
    new = old.grown(pl.DataFrame({"a": list("aaa")}))
    assert old.table["word"].to_list() == [None, "p", "q"]
    assert new.table["word"].to_list() == [None, "a", "p"]
    assert new.places_in(old).tolist() == [0, 0, 1]


def test_characters_are_bytes_and_no_text_can_end_its_field():
    lines = Characters(2).spell(pl.DataFrame({"a": ["ÿ,", ""], "b": ["\0", "z"]}))
    end = END_OF_FIELD
    assert lines.tokens.tolist() == [[195, 191, 44, end, 0, end], [end, 122, end, 0, 0, 0]]
    assert lines.fields.tolist() == [[0, 0, 0, 0, 1, 1], [0, 1, 1, -1, -1, -1]]


def test_a_long_field_does_not_push_out_the_later_ones():
    characters = Characters(2)
    lines = characters.spell(pl.DataFrame({"a": ["x" * 9999], "b": ["y" * 9999]}))
    assert bytes(lines.tokens[0].tolist()) == b"x" * 64 + b"\xff" + b"y" * 64 + b"\xff"
    assert lines.lengths.tolist() == [characters.longest]
