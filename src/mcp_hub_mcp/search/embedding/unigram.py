"""A Unigram tokenizer whose vocabulary stays on disk.

The `tokenizers` library holds a Unigram vocabulary as a trie, which takes 270 MB for the 250,000 pieces of a
multilingual model. But a word can only be cut into pieces that occur in it. So the vocabulary is kept in SQLite,
and the library cuts each word with just those few pieces. The algorithm and scores are its own, and so the ids
are the same.
"""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from tokenizers.models import Unigram

_SCHEMA = """
    CREATE TABLE pieces (piece TEXT PRIMARY KEY, id INTEGER, score REAL) WITHOUT ROWID;
    CREATE TABLE settings (json TEXT);
"""
_PIECES_AMONG = "SELECT pieces.id, piece, score FROM json_each(?) CROSS JOIN pieces ON piece = value"
_CACHED_WORDS = 10_000
_LONGEST_CACHED_WORD = 32  # characters; in a script without spaces, a "word" is a sentence that never recurs


def is_supported(definition: Mapping[str, Any]) -> bool:
    """Whether `write_vocabulary` can store this tokenizer, given as the content of its tokenizer.json."""
    model = definition["model"]
    return model["type"] == "Unigram" and model["unk_id"] is not None and not model.get("byte_fallback")


def write_vocabulary(definition: Mapping[str, Any], file: Path) -> None:
    """Writes the database that `DiskTokenizer` reads, from the content of a tokenizer.json that truncates."""
    vocabulary, unknown_id = definition["model"]["vocab"], definition["model"]["unk_id"]
    # The splitter is the same tokenizer with an empty vocabulary. It normalises a text, finds the added tokens
    # such as <mask>, and returns each word as one unknown token, with the word's text.
    empty_model = {"type": "Unigram", "unk_id": 0, "vocab": [["\0", 0.0]]}
    settings = {
        "splitter": {**definition, "model": empty_model, "truncation": None},
        "max_tokens": definition["truncation"]["max_length"],
        "longest_piece": max(len(piece) for piece, _ in vocabulary),
        "lowest_score": min(score for _, score in vocabulary),
        "unknown_id": unknown_id,
    }
    rows = ((piece, token_id, score) for token_id, (piece, score) in enumerate(vocabulary))
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(_SCHEMA)
        database.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?)", rows)
        database.execute("INSERT INTO settings VALUES (?)", (json.dumps(settings),))


class DiskTokenizer:
    """Turns a text into token ids, with a database from `write_vocabulary`. For use in one thread."""

    def __init__(self, file: Path) -> None:
        # An immutable database needs no locks, so it also opens in a read-only folder.
        self._database = sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)
        if self._database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise ValueError(f"{file.name} is damaged")
        settings = json.loads(self._database.execute("SELECT json FROM settings").fetchone()[0])
        self._longest_piece: int = settings["longest_piece"]
        self._lowest_score: float = settings["lowest_score"]
        self._unknown_id: int = settings["unknown_id"]
        self._cached_word_ids = lru_cache(_CACHED_WORDS)(self._word_ids)

        self._splitter = Tokenizer.from_str(json.dumps(settings["splitter"]))
        # Without a vocabulary the splitter numbers the added tokens anew. This leads back to the model's ids.
        model_ids = {token["content"]: token["id"] for token in settings["splitter"]["added_tokens"]}
        self._added_token_ids: dict[int, int] = {
            splitter_id: model_ids[token.content]
            for splitter_id, token in self._splitter.get_added_tokens_decoder().items()
        }
        # The special tokens that go around every text, such as <s> and </s>.
        sample = self._splitter.encode("a")
        special_ids = [
            token_id
            for token_id, is_special in zip(sample.ids, sample.special_tokens_mask, strict=True)
            if is_special
        ]
        leading = len(list(takewhile(bool, sample.special_tokens_mask)))
        self._opening_ids: list[int] = special_ids[:leading]
        self._closing_ids: list[int] = special_ids[leading:]
        self._max_text_tokens: int = settings["max_tokens"] - len(special_ids)

    def token_ids(self, text: str) -> list[int]:
        ids: list[int] = []
        words = self._splitter.encode(text, add_special_tokens=False)
        for splitter_id, word in zip(words.ids, words.tokens, strict=True):
            if splitter_id in self._added_token_ids:
                ids.append(self._added_token_ids[splitter_id])
            elif len(word) <= _LONGEST_CACHED_WORD:
                ids += self._cached_word_ids(word)
            else:
                ids += self._word_ids(word)
            if len(ids) >= self._max_text_tokens:
                break
        return self._opening_ids + ids[: self._max_text_tokens] + self._closing_ids

    def close(self) -> None:
        self._database.close()

    def _word_ids(self, word: str) -> list[int]:
        pieces = self._pieces_in(word)
        if self._unknown_id not in pieces:  # it is there only if the word spells it out
            pieces[self._unknown_id] = (f"{word}<unk>", self._lowest_score)
        ids = list(pieces)
        # The library scores an unknown character by the vocabulary's lowest score. One more piece, too long to
        # match, carries that score over from the whole vocabulary.
        vocabulary = [*pieces.values(), (f"{word}<lowest>", self._lowest_score)]
        model = Unigram(vocabulary, unk_id=ids.index(self._unknown_id), byte_fallback=False)
        return [ids[token.id] for token in model.tokenize(word)]

    def _pieces_in(self, word: str) -> dict[int, tuple[str, float]]:
        """The vocabulary's pieces that occur in the word, each with its score, by token id."""
        substrings = {
            word[start:end]
            for start in range(len(word))
            for end in range(start + 1, min(start + self._longest_piece, len(word)) + 1)
        }
        rows = self._database.execute(_PIECES_AMONG, [json.dumps(sorted(substrings), ensure_ascii=False)])
        return {token_id: (piece, score) for token_id, piece, score in rows}
