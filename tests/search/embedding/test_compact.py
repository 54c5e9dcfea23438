"""The compact form of a model gives exactly what the whole one gives."""

import json
import random
from contextlib import closing

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.search.embedding import layout, unigram
from tests.support.models import MULTILINGUAL, cache_with

# Special tokens, as written and as normalisation produces them; spaces and marks; runs that can be cut in
# several equally good ways; scripts without spaces; characters that the vocabulary lacks.
FRAGMENTS = [
    *("<s>", "</s>", "<unk>", " <mask> ", "\uff1cunk\uff1e", "\uff1cs\uff1e", "\uff1cmask\uff1e"),
    *(" ", "  ", "\n", "\t", "\0", "\xa0", "\u3000", "\u200b", "\ufeff", "▁", "e\u0301", "ﬁ", "ｶﾞ", "ﷺ"),
    *("---", "....", "000", "www", "?", "list_pods", "Kubernetes"),
    *("서버를", "\u1112\u1161\u11ab", "検索します", "ค้นหา", "खोज", "👨\u200d👩\u200d👧", "🦩", "\U00020000"),
]
LONGER_THAN_THE_MODEL_READS = ["word " * 600, "検索します" * 400]


def awkward_texts(count):
    chance = random.Random(0)
    mixed = ["".join(chance.choices(FRAGMENTS, k=chance.randint(2, 12))) for _ in range(count)]
    return ["", *FRAGMENTS, *mixed, *LONGER_THAN_THE_MODEL_READS]


@pytest.mark.asyncio
async def test_the_default_model_gives_the_same_ids_and_vectors_in_both_forms(tmp_path):
    built = layout.built_folder(MULTILINGUAL, cache_with(MULTILINGUAL, tmp_path))
    whole_tokenizer = Tokenizer.from_file(str(built / layout.TOKENIZER))
    whole_graph = onnxruntime.InferenceSession(built / layout.GRAPH)
    texts = awkward_texts(500)
    with closing(unigram.DiskTokenizer(built / layout.COMPACT / layout.VOCABULARY)) as tokenizer:
        for text in texts:
            assert tokenizer.token_ids(text) == whole_tokenizer.encode(text).ids, ascii(text)

    sample = [*texts[::40], texts[-1]]
    async with Embedder(MULTILINGUAL, tmp_path) as embedder:
        assert (await embedder.until("ready", "failed")).reason is None
        for text in sample:
            ids = np.array(whole_tokenizer.encode(text).ids, np.int64)
            (expected,) = whole_graph.run(None, {layout.IDS_INPUT: ids})
            assert (await embedder.embed([text]))[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_any_unigram_vocabulary_cuts_words_as_the_library_does(seed, tmp_path):
    chance = random.Random(seed)
    pieces = sorted({"".join(chance.choices("abc▁", k=chance.randint(1, 4))) for _ in range(30)})
    vocabulary = [("<unk>", 0.0), *((piece, -float(chance.randint(1, 9))) for piece in pieces)]  # many ties
    library = Tokenizer(models.Unigram(vocabulary, 0, False))
    library.pre_tokenizer = pre_tokenizers.Metaspace()
    library.enable_truncation(12)
    file = tmp_path / "a name with # and %20.sqlite3"
    unigram.write_vocabulary(json.loads(library.to_str()), file)
    with closing(unigram.DiskTokenizer(file)) as tokenizer:
        for _ in range(200):
            text = "".join(chance.choices("aabbcc x", k=chance.randint(0, 30)))
            assert tokenizer.token_ids(text) == library.encode(text).ids, text
