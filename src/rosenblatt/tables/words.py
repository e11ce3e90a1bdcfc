"""Prose, titles and names as weighted counts of their words, in any script."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import Array
from .levels import is_gap
from .values import Coded

_WITHOUT_SPACES = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\U00020000-\U0003ffff"
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, where each character is a token."""
_SYMBOLS = "!?\u2600-\u27bf\U0001f000-\U0001faff"
_PUNCTUATION = r"\x00-/:-@\[-`{-\xbf" + "\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f"
# Python's \w would cut words at the vowel signs of Indian scripts.
_TOKEN = re.compile(rf"[{_WITHOUT_SPACES}{_SYMBOLS}]|[^{_PUNCTUATION}{_WITHOUT_SPACES}{_SYMBOLS}]+")

SHORT = 60
"""A text of up to this many characters has few words, so pieces of them count too."""
_LONGEST = 20_000
"""Characters that are read of each cell."""
_MOST_TOKENS = 2**19
_TEXTS_AT_ONCE = 2**12


def is_text(values: Coded) -> bool:
    """Whether a column is prose, titles or names, and not a set of categories or of codes."""
    counts = values.counts()
    step = 1 + len(counts) // 500
    pairs = zip(values.distinct[::step], counts[::step].tolist())
    sample = {v[:_LONGEST]: n for v, n in pairs if n and isinstance(v, str) and not is_gap(v)}
    characters = "".join(sample)
    if len(sample) < 20 or sum(map(str.isdigit, characters)) > 0.25 * len(characters):
        return False
    words = sum(not any(map(str.isdigit, word)) for text in sample for word in _words(text))
    words_each = words / len(sample)
    if words_each >= 6:
        return True
    are_most_different = sum(count == 1 for count in sample.values()) > 0.6 * len(sample)
    has_digits = any(map(str.isdigit, characters))
    return are_most_different and words_each >= (2 if has_digits else 1)


def lengths(values: Coded) -> Array:
    """Return each row's count of characters."""
    return np.array([len(_text(value)) for value in values.distinct], float)[values.codes]


@dataclass(frozen=True)
class Vocabulary:
    """The tokens that at least two training rows have. Only their hashes are kept."""

    hashes: Array
    """In rising order."""
    rarities: Array
    """The inverse document frequency of each."""

    @classmethod
    def learn(cls, values: Coded) -> Vocabulary | None:
        """Return None if no token occurs in two rows."""
        counts = values.counts()
        blocks = [*_hashed([v if n else None for v, n in zip(values.distinct, counts)])]
        texts, hashes = (np.concatenate(parts) for parts in zip(*blocks))
        hashes, places = np.unique(hashes, return_inverse=True)
        rows = np.bincount(places, counts[texts])
        commonest = np.sort(np.argsort(-rows, kind="stable")[:_MOST_TOKENS])
        kept = commonest[rows[commonest] >= 2]
        rarities = 1 + np.log(len(values.codes) / rows[kept])
        return cls(hashes[kept], rarities.astype(np.float32)) if len(kept) else None

    def __len__(self) -> int:
        return len(self.hashes)

    def matrix(self, values: Coded) -> Any:
        """Return the rows' TF-IDF weights, each row of length 1, as a sparse matrix."""
        blocks = []
        for texts, hashes in _hashed(values.distinct):
            places = self.hashes.searchsorted(hashes).clip(max=len(self) - 1)
            is_known = self.hashes[places] == hashes
            blocks.append((texts[is_known], places[is_known].astype(np.int32)))
        texts, places = (np.concatenate(parts) for parts in zip(*blocks))
        weights = self.rarities[places]
        weights /= np.sqrt(np.bincount(texts, weights**2))[texts]
        starts = texts.searchsorted(np.arange(len(values.distinct) + 1))
        matrix = scipy.sparse.csr_array((weights, places, starts), (len(starts) - 1, len(self)))
        return matrix if len(values.distinct) == len(values.codes) == 1 else matrix[values.codes]


def _text(value: Any) -> str:
    return "" if is_gap(value) else " ".join(str(value)[:_LONGEST].split())


def _words(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


def _tokens(text: str) -> set[str]:
    """Return the words, the pairs of words, the whole, and in a short text each four letters."""
    words = _words(text)
    whole = f" {' '.join(words)} "
    tokens = {*words, *map(" ".join, pairwise(words)), whole}
    if len(whole) <= SHORT:
        tokens.update(f"#{whole[i : i + 4]}" for i in range(len(whole) - 3))
    return tokens


def _hashed(values: list[Any]) -> Iterator[tuple[Array, Array]]:
    """Yield blocks of tokens: the number of each one's text, and its hash, in order of both."""
    for start in range(0, len(values), _TEXTS_AT_ONCE):
        sizes: list[int] = []
        hashes: list[int] = []
        for value in values[start : start + _TEXTS_AT_ONCE]:
            tokens = _tokens(_text(value))
            sizes.append(len(tokens))
            hashes += map(zlib.crc32, "\n".join(tokens).encode(errors="replace").split(b"\n"))
        texts = np.repeat(np.arange(start, start + len(sizes)), sizes)
        # A set's order differs between processes, and with it would the rounding of sums.
        keys = np.sort((texts << 32) + np.array(hashes))
        yield texts.astype(np.int32), keys.astype(np.uint32)
