"""The `tf_idf` operator: a text's TF-IDF over a vocabulary, times a matrix of weights.

The first column of its input has each row's position in the texts. A term is a word, a pair of
words, or a run of characters, and is known by its hash. Stored models depend on these hashes, so
another way to cut a text must be another operator.
"""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Texts, Vector
from foldstack.runtime.checks import SOME, Operands, require
from foldstack.runtime.compiled import INDICES, INTEGER, VECTOR, filled, given, kernel

HASH_BITS = 22
"""The highest bit tells character n-grams from words."""
_MOST_TERMS_PER_BYTE = 6
_SHORTEST_RUN, _LONGEST_RUN = 3, 4
_SPACE = 32
_MULTIPLIER = 0x2545F4914F6CDD1D
_INTEGERS, _BYTES = filled("int64", 1), given("uint8", 1)
Bytes = NDArray[np.uint8]


class Terms:
    def __init__(self, vocabulary: Integers, idf: Vector, weights: Matrix) -> None:
        self._arrays = vocabulary, directory_of(vocabulary), idf, weights

    def __call__(self, rows: Matrix, texts: Texts) -> Matrix:
        return _project(*joined_texts(rows[:, 0], texts), *self._arrays)


def joined_texts(positions: Vector, texts: Texts) -> tuple[Bytes, Integers]:
    """Return the rows' texts end to end, and their bounds. A missing text is empty."""
    chosen = [texts[int(at)] if 0 <= at < len(texts) else b"" for at in positions.tolist()]
    bounds = np.array([0, *accumulate(map(len, chosen))], np.int64)
    return np.frombuffer(b"".join(chosen), np.uint8), bounds


def check_terms(operands: Operands) -> int:
    require(operands.width > 0, "it needs a text")
    vocabulary = operands.indices("vocabulary", SOME, below=1 << HASH_BITS)
    require((vocabulary[1:] > vocabulary[:-1]).all(), "`vocabulary` must rise")
    operands.floats("idf", len(vocabulary))
    return operands.array("weights", np.float32, len(vocabulary), SOME).shape[1]


def directory_of(vocabulary: Integers) -> Integers:
    """Return where the hashes with each prefix begin. There are about as many prefixes as terms."""
    bits = min(len(vocabulary).bit_length(), HASH_BITS)
    return np.searchsorted(vocabulary, np.arange((1 << bits) + 1) << (HASH_BITS - bits))


@kernel(INDICES)
def _room(bounds: Integers) -> int:
    longest = 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    return _MOST_TERMS_PER_BYTE * (longest + 2)


@kernel(_BYTES, _INTEGERS)
def _decode(text: Bytes, characters: Integers) -> int:
    """Decode any bytes to code points, padded with a space at each end, and return how many."""
    characters[0], count = _SPACE, 1
    for byte in text:
        if byte & 0xC0 == 0x80:
            characters[count - 1] = (characters[count - 1] << 6 | byte & 63) & 0x1FFFFF
        else:
            characters[count] = byte if byte < 0x80 else byte & (31 if byte < 0xE0 else 15)
            count += 1
    characters[count] = _SPACE
    return count + 1 if count > 1 else 0


@kernel(INTEGER)
def _stands_alone(character: int) -> bool:
    """Return whether it is a word by itself: punctuation, a symbol, an emoji, kana or Chinese."""
    if character < 0x80:
        return not (48 <= character <= 57 or 97 <= character <= 122 or character == 39)
    return 0x2000 <= character < 0xA000 or character >= 0x1F000


@kernel(INTEGER, INTEGER)
def _mixed(state: int, value: int) -> int:
    state = (state ^ value) * _MULTIPLIER
    return state ^ (state >> 29)


@kernel(INTEGER)
def _bucket(state: int) -> int:
    return (state * _MULTIPLIER >> 40) & ((1 << HASH_BITS - 1) - 1)


@kernel(_BYTES, _INTEGERS, _INTEGERS)
def _cut(text: Bytes, characters: Integers, hashes: Integers) -> int:
    """Fill `hashes` with the text's terms, including repeats, and return how many there are."""
    length, count = _decode(text, characters), 0
    word = previous = 0
    for at in range(length):
        character = characters[at]
        alone = _stands_alone(character)
        if not alone:
            word = _mixed(word + 1, character)
            if not _stands_alone(characters[at + 1]):
                continue
        elif character == _SPACE:
            continue
        else:
            word = _mixed(1, character)
        hashes[count], hashes[count + 1] = _bucket(word), _bucket(_mixed(previous * 31 + 7, word))
        count, previous, word = count + 2, word, 0
    for start in range(length):
        run = 0
        for size in range(1, min(_LONGEST_RUN, length - start) + 1):
            run = _mixed(run + 1, characters[start + size - 1])
            # A Hangul syllable is worth several letters.
            if size >= _SHORTEST_RUN - (0xAC00 <= characters[start] < 0xD7A4):
                hashes[count] = _bucket(run) | 1 << HASH_BITS - 1
                count += 1
    return count


@kernel(_BYTES, INDICES, INDICES)
def cases_with_each_term(content: Bytes, bounds: Integers, cases: Integers) -> NDArray[np.int32]:
    """Count the cases that have each term. `cases` numbers the rows' cases, and never falls."""
    room = _room(bounds)
    characters, hashes = np.empty(room, np.int64), np.empty(room, np.int64)
    counts, last_case = np.zeros(1 << HASH_BITS, np.int32), np.zeros(1 << HASH_BITS, np.int32)
    for row in range(len(bounds) - 1):
        text = content[bounds[row] : bounds[row + 1]]
        for term in hashes[: _cut(text, characters, hashes)]:
            if last_case[term] <= cases[row]:
                counts[term] += 1
                last_case[term] = cases[row] + 1
    return counts


@kernel(
    _BYTES, INDICES, INDICES, VECTOR, filled("int64", 2), filled("float64", 1), filled("uint16", 1)
)
def _weigh(
    text: Bytes,
    vocabulary: Integers,
    directory: Integers,
    idf: Vector,
    scratch: Integers,
    values: Vector,
    tally: Integers,
) -> int:
    """Count the known terms. Leave their indices in `scratch[0]` and their TF-IDF in `values`."""
    places, hashes, count = scratch[0], scratch[1], 0
    span = (1 << HASH_BITS) // (len(directory) - 1)
    for term in hashes[: _cut(text, places, hashes)]:
        prefix = np.uint32(term) // np.uint32(span)
        for place in range(directory[prefix], directory[prefix + 1]):
            if vocabulary[place] == term:
                if not tally[place]:
                    places[count] = place
                    count += 1
                tally[place] = min(tally[place] + 1, 60_000)
                break
    # Words and runs of characters each get half of a vector of length 1.
    of_words = of_runs = 0.0
    for at in range(count):
        place = places[at]
        values[at] = idf[place] * (1 + np.log(float(tally[place])) if tally[place] > 1 else 1)
        tally[place] = 0
        if vocabulary[place] >> HASH_BITS - 1:
            of_runs += values[at] ** 2
        else:
            of_words += values[at] ** 2
    of_words, of_runs = 1 / np.sqrt(2 * of_words + 1e-30), 1 / np.sqrt(2 * of_runs + 1e-30)
    for at in range(count):
        values[at] *= of_runs if vocabulary[places[at]] >> HASH_BITS - 1 else of_words
    return count


@kernel(_BYTES, INDICES, INDICES, INDICES, VECTOR, given("float32", 2))
def _project(
    content: Bytes,
    bounds: Integers,
    vocabulary: Integers,
    directory: Integers,
    idf: Vector,
    weights: Matrix,
) -> Matrix:
    room = _room(bounds)
    scratch, values = np.empty((2, room), np.int64), np.empty(room)
    tally = np.zeros(len(vocabulary), np.uint16)
    result = np.zeros((len(bounds) - 1, weights.shape[1]))
    for row in range(len(bounds) - 1):
        text = content[bounds[row] : bounds[row + 1]]
        for at in range(_weigh(text, vocabulary, directory, idf, scratch, values, tally)):
            line, value = weights[scratch[0, at]], values[at]
            for output in range(len(line)):
                result[row, output] += value * line[output]
    return result


@kernel(_BYTES, INDICES, INDICES, INDICES, VECTOR)
def tf_idf(
    content: Bytes, bounds: Integers, vocabulary: Integers, directory: Integers, idf: Vector
) -> tuple[Vector, Integers, Integers]:
    """Return the TF-IDF matrix that the operator multiplies, as CSR data, indices and indptr."""
    room = _room(bounds)
    scratch, values = np.empty((2, room), np.int64), np.empty(room)
    tally, starts = np.zeros(len(vocabulary), np.uint16), np.zeros(len(bounds), np.int64)
    data, indices = np.empty(room, np.float32), np.empty(room, np.int32)
    for row in range(len(bounds) - 1):
        text = content[bounds[row] : bounds[row + 1]]
        count = _weigh(text, vocabulary, directory, idf, scratch, values, tally)
        start = starts[row]
        if start + count > len(data):
            data, indices = np.concatenate((data, data)), np.concatenate((indices, indices))
        for at in range(count):
            data[start + at], indices[start + at] = values[at], scratch[0, at]
        starts[row + 1] = start + count
    return data[: starts[-1]], indices[: starts[-1]], starts
