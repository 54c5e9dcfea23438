"""Puts any model's cosines on one scale, and turns a score into a relevance from 0 to 1.

Unrelated texts have a cosine near 0.5 under granite and near 0.05 under MiniLM, so a fixed threshold means
nothing. Each model is measured as it starts, on sample questions and answers made up for the purpose.
"""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# English only, so that an English model is measured fairly. Few pairs share a word.
_QUESTIONS_AND_ANSWERS = (
    ("when is the team meeting", "Stand-up takes place at half past nine on weekdays."),
    ("food allergies", "She cannot eat peanuts or shellfish."),
    ("How do I get my money back?", "Refunds are paid to the original card within five working days."),
    ("resize a picture", "Crops, scales and converts images between formats."),
    ("Which car does he drive?", "He bought a used blue hatchback last spring."),
    ("database backups", "A dump of every table is copied to cold storage each night."),
    ("Why do leaves change colour?", "In autumn trees stop making chlorophyll, and other pigments show."),
    ("holiday plans", "We are flying to Portugal for two weeks in August."),
    ("track a parcel", "Looks up the delivery status of shipments from major carriers."),
    ("Who won the match?", "The home side scored twice in extra time and took the cup."),
    ("my laptop will not start", "If the computer shows no sign of power, hold the button for ten seconds."),
    ("What instrument do you play?", "I have been taking cello lessons since I was a child."),
    ("company earnings", "Revenue grew by eight percent in the third quarter, while profit fell."),
    ("treat a headache", "Rest, water and a mild painkiller relieve most migraines."),
    ("How did the war end?", "Both kingdoms signed a peace treaty after the long siege."),
    ("report a bug", "Creates and assigns tickets in the issue tracker."),
)
# A model finds two texts alike if both are single words, or if both speak of "the user", whatever they mean.
_SINGLE_WORDS = "copper harbour invoice monday orange running server silence uncle violin winter yes"
_THE_USER = ("the user", "사용자", "ユーザー", "用户")
# Questions and answers by turns, and then those two kinds.
CALIBRATION_TEXTS = [*chain.from_iterable(_QUESTIONS_AND_ANSWERS), *_SINGLE_WORDS.split(), *_THE_USER]

# Two marks on the scale of relevance.
RELEVANT = 0.7  # the threshold that prompts written for other memory servers already pass
UNRELATED = 0.1

# The score whose relevance is `RELEVANT`. It is above 1, because the best of many unrelated texts comes near 1.
RELEVANT_SCORE = 1.2
_STEEPNESS = 3.5  # of the logistic curve from score to relevance
_MAX_MARGIN = 20  # relevance is 1 long before; the cap keeps `exp` from overflowing


@dataclass(frozen=True, slots=True)
class SimilarityScale:
    """What one model's cosines are like. A similarity is 0 for unrelated texts, and 1 for a loose answer."""

    mean_vector: Floats  # of the sample texts: what all texts have in common
    user_direction: Floats  # a unit vector from that mean towards "the user"
    sentence_mean: Floats  # of the sample texts that are no single words
    short_text_direction: Floats  # a unit vector from there towards any single word
    unrelated_cosine: float  # the mean for a question and another question's answer
    cosine_range: float  # from there up to the mean for a question and its own answer

    @classmethod
    def measure(cls, vectors: Floats) -> Self:
        """The scale of the model that gave these vectors for `CALIBRATION_TEXTS`."""
        samples, the_user = np.split(vectors, [-len(_THE_USER)])
        pairs, words = np.split(samples, [2 * len(_QUESTIONS_AND_ANSWERS)])
        mean_vector, sentence_mean = samples.mean(axis=0), pairs.mean(axis=0)

        cosines = pairs[::2] @ pairs[1::2].T
        is_own_answer = np.eye(len(cosines), dtype=np.bool_)
        unrelated = float(cosines[~is_own_answer].mean())
        related = float(cosines.diagonal().mean())
        return cls(
            mean_vector=mean_vector,
            user_direction=_unit(the_user.mean(axis=0) - mean_vector),
            sentence_mean=sentence_mean,
            short_text_direction=_unit(words.mean(axis=0) - sentence_mean),
            unrelated_cosine=unrelated,
            cosine_range=max(related - unrelated, 1e-3),
        )

    def user_component(self, queries: Floats) -> Floats:
        """The part of each query's vector that says only that it speaks of the user."""
        return _component(queries - self.mean_vector, self.user_direction)

    def short_text_component(self, queries: Floats) -> Floats:
        """The part of each query's vector that says only that it is short."""
        return _component(queries - self.sentence_mean, self.short_text_direction)

    def vagueness(self, vectors: Floats) -> Floats:
        """By how much each text's cosine to the sample texts is above the usual one."""
        return (vectors - self.mean_vector) @ self.mean_vector

    def similarity(self, cosines: Floats) -> Floats:
        return (cosines - np.float32(self.unrelated_cosine)) / np.float32(self.cosine_range)


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-6))


def _component(vectors: Floats, direction: Floats) -> Floats:
    """The part of each vector that points in this direction, if any does."""
    return np.outer(np.maximum(vectors @ direction, 0), direction).astype(np.float32)


def relevance_of(score: float) -> float:
    """A score from scoring.py as a relevance from 0 to 1, on a logistic curve."""
    margin = min(score - RELEVANT_SCORE, _MAX_MARGIN)
    odds = RELEVANT / (1 - RELEVANT) * math.exp(_STEEPNESS * margin)
    return odds / (1 + odds)
