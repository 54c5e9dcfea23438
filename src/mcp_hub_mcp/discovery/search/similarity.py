"""Compares queries with each other by what they ask for.

A model finds any two requests alike, so each vector is taken as a direction from the typical query. The dot product of
two directions is their similarity: about 0 for unrelated queries, 0.5 for two of one kind, and 1 for the same.
"""

import numpy as np

from mcp_hub_mcp.search import Floats

_PRIOR_QUERIES = 30  # `typical_text` weighs as much as this many queries


def typical_query(queries: Floats, typical_text: Floats) -> Floats:
    """The mean of these vectors. While they are few it stays near `typical_text`, the model's mean vector."""
    total = queries.sum(axis=0) + _PRIOR_QUERIES * typical_text
    return np.asarray(total / (len(queries) + _PRIOR_QUERIES), np.float32)


def unit(vectors: Floats) -> Floats:
    """One vector, or each row of many, scaled to a length of 1."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-6), np.float32)
