"""A compiled scanner that runs Python code only for the first occurrence of each token.

A token is a run of characters between ASCII whitespace and punctuation, which never occur inside a
word; it may hold several words. Tokens are identified by a 64-bit hash: among a million tokens, the
probability of a collision is 1 in 37 million.
"""

from array import array
from collections.abc import Callable, Sequence
from itertools import batched
from string import ascii_letters, digits

import numpy as np
from numpy.typing import NDArray

from topicseg.analyzers.lexicon import EncodedWords, Int32Array
from topicseg.analyzers.words import tokenize_words
from topicseg.runtime.arrays import Int64Array
from topicseg.runtime.jit import compile_nonallocating_kernel

type _CodePoints = NDArray[np.uint32]

_BATCH_SENTENCES, _BATCH_TOKENS = 2048, 8192  # these bound the size of temporary arrays
_SPACE, _NON_ASCII = 0x20, 0x80
_TOKEN_ASCII = f"{ascii_letters}{digits}'".encode()
# Indexed by an ASCII code or `_NON_ASCII`. XOR with it gives the lowercase, or 0 for a separator.
_FOLDING_MASKS = np.append(np.arange(_NON_ASCII), 0)
_FOLDING_MASKS[list(_TOKEN_ASCII)] ^= list(_TOKEN_ASCII.lower())
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64  # 2**64 / golden ratio, as a signed integer


class TokenCache:
    """Memoizes the words of each token. `encode_words` maps normalized words to their codes."""

    def __init__(self, encode_words: Callable[[Sequence[str]], list[int]]) -> None:
        self._encode_words = encode_words
        self._slots = np.zeros(1 << 14, np.int64)  # pairs of a hash and a token id, from 1
        self._tokens: list[str] = []  # concatenated: the distinct tokens, each followed by a space
        # By token id. A simple token, of ASCII letters and digits, is one word and has its code.
        # Any other has the complement of an index into `_words`.
        self._codes = array("i", [0])
        self._words = array("i")  # a token's word count, then each word's code, start and stop

    def __len__(self) -> int:
        return len(self._codes) - 1

    def encode_sentences(self, sentences: Sequence[str]) -> EncodedWords:
        """Return the codes, character spans and sentence offsets of the words of `sentences`."""
        offsets = np.zeros(len(sentences) + 1, np.int64)
        codes, spans = bytearray(), bytearray()  # concatenating arrays would double the memory
        for start in range(0, len(sentences), _BATCH_SENTENCES):
            batch = self._encode_batch(sentences[start : start + _BATCH_SENTENCES], offsets[start:])
            codes += batch[0].data
            spans += batch[1].data
        return (
            np.frombuffer(codes, np.int32),
            np.frombuffer(spans, np.int32).reshape(-1, 2),
            offsets,
        )

    def _encode_batch(
        self, sentences: Sequence[str], offsets: Int64Array
    ) -> tuple[Int32Array, Int32Array]:
        """Return the codes and flat spans of the words, and fill `offsets` after its first cell."""
        text = " ".join([*sentences, ""])
        while True:
            token_ids, edges, new_tokens = self._scan_text(text, len(self))
            if new_tokens:
                self._tokens.append(new_tokens)
                for tokens in batched(new_tokens[:-1].split(" "), _BATCH_TOKENS, strict=False):
                    self._add_tokens(tokens)
            if 4 * len(self) < len(self._slots):
                break
            # The scan stopped early. Rescanning the known tokens in order preserves their ids.
            self._slots = np.zeros(4 * len(self._slots), np.int64)
            self._scan_text("".join(self._tokens), 0)
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        tables = np.frombuffer(self._codes, np.int32), np.frombuffer(self._words, np.int32)
        capacity, count = -1, len(token_ids) * 5 // 4
        while capacity < count:  # repeats if many tokens have several words
            codes, spans = np.empty(count, np.int32), np.empty(2 * count, np.int32)
            capacity = count
            count = _expand_tokens(token_ids, edges, lengths, *tables, codes, spans, offsets)
        return codes[:count], spans[: 2 * count]

    def _scan_text(self, text: str, known_count: int) -> tuple[Int64Array, Int32Array, str]:
        """Return the token ids, edges and new tokens of `text`, as `_scan_tokens` defines them."""
        code_points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
        ids, edges = np.empty(len(text) // 2 + 1, np.int64), np.empty(len(text) + 1, np.int32)
        new_text = np.empty(len(text), np.uint32)
        count, size = _scan_tokens(code_points, self._slots, known_count, ids, edges, new_text)
        return ids[:count], edges, str(new_text.data[:size], "utf-32-le")

    def _add_tokens(self, tokens: Sequence[str]) -> None:
        """Encode the words of `tokens` in one call, and store them under the next token ids."""
        words, tokenized = [], {}
        for index, token in enumerate(tokens):
            if token.isascii() and token.isalnum():
                words.append(token.lower())
            else:
                tokenized[index] = tokenize_words(token)
        other_words = [word for token_words in tokenized.values() for word, _, _ in token_words]
        codes = self._encode_words(words + other_words)
        token_codes, other_codes = codes[: len(words)], iter(codes[len(words) :])
        for index, token_words in tokenized.items():
            token_codes.insert(index, ~len(self._words))
            self._words.append(len(token_words))
            for _, start, stop in token_words:
                self._words.fromlist([next(other_codes), start, stop])
        self._codes.fromlist(token_codes)


@compile_nonallocating_kernel
def _scan_tokens(
    text: _CodePoints, slots: Int64Array, known_count: int, ids: Int64Array, edges: Int32Array,
    new_text: _CodePoints,
) -> tuple[int, int]:  # fmt: skip
    """Write each token's id to `ids`, and its start and stop to `edges`. `text` ends with a space.

    Adds the new tokens to `slots`, until that is half full, and copies them to `new_text`, each
    followed by a space. Returns the number of tokens and the size of `new_text`.
    """
    edge_count = token_hash = new_size = 0
    # No branch depends on the text, as a misprediction costs as much as four characters.
    for index in range(len(text)):  # unsigned indices skip numba's check for negative ones
        folded = text[index] ^ _FOLDING_MASKS[np.uint64(min(text[index], _NON_ASCII))]
        edges[np.uint64(edge_count)], ids[np.uint64(edge_count >> 1)] = index, token_hash
        edge_count += (edge_count & 1) ^ (folded != 0)
        token_hash = (token_hash ^ folded) * (_HASH_MULTIPLIER * (folded != 0))
    mask = len(slots) - 2
    for token in range(edge_count >> 1):
        slot = ids[token] >> 32 & mask
        while slots[np.uint64(slot)] != ids[token] and slots[np.uint64(slot + 1)]:
            slot = (slot + 2) & mask
        if not slots[np.uint64(slot + 1)]:
            if 4 * known_count >= len(slots):
                break
            for index in range(edges[2 * token], edges[2 * token + 1]):
                new_text[new_size] = text[index]
                new_size += 1
            new_text[new_size] = _SPACE
            new_size, known_count = new_size + 1, known_count + 1
            slots[slot], slots[slot + 1] = ids[token], known_count
        ids[token] = slots[np.uint64(slot + 1)]
    return edge_count >> 1, new_size


@compile_nonallocating_kernel
def _expand_tokens(
    ids: Int64Array, edges: Int32Array, lengths: Int64Array, token_codes: Int32Array,
    words: Int32Array, codes: Int32Array, spans: Int32Array, offsets: Int64Array,
) -> int:  # fmt: skip
    """Write the words to `codes` and `spans`, which is valid if they fit, and return their count.

    `lengths` are those of the sentences, whose word offsets are written after `offsets[0]`.
    """
    count = token = origin = 0
    last = len(codes) - 1
    for sentence in range(len(lengths)):
        while token < len(ids) and edges[np.uint64(2 * token)] < origin + lengths[sentence]:
            start, code = edges[np.uint64(2 * token)] - origin, token_codes[np.uint64(ids[token])]
            if code >= 0:
                row = min(count, last)
                codes[np.uint64(row)], spans[np.uint64(2 * row)] = code, start
                spans[np.uint64(2 * row + 1)] = edges[np.uint64(2 * token + 1)] - origin
                count += 1
            else:
                for word in range(words[~code]):
                    row, source = min(count, last), 3 * word - code
                    codes[row], spans[2 * row] = words[source], start + words[source + 1]
                    spans[2 * row + 1] = start + words[source + 2]
                    count += 1
            token += 1
        offsets[sentence + 1] = offsets[0] + count
        origin += lengths[sentence] + 1
    return count
