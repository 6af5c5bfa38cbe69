import io
import json
import tempfile
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_st

from segcore.errors import InputError
from segcore.write.model_file import model_kind, read_model, write_model


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    scale: float | None


@dataclass(frozen=True)
class Record:
    layer: Layer
    spare: Layer | None = None
    canvas: tuple[int, int] = (3, 4)
    sizes: tuple[int, ...] = ()
    name: str = ""
    done: bool = False
    notes: dict[str, str] = field(default_factory=dict)


RECORD = Record(Layer(np.arange(6.0).reshape(2, 3), 0.5))
WEIGHTS = "record.layer.weights"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
ARRAYS = numpy_st.arrays(
    st.sampled_from(["f2", "f4", "f8", "u1", "i8", "?"]),
    numpy_st.array_shapes(min_dims=0, min_side=0),
    elements={"allow_nan": False, "allow_infinity": False},
)
LAYERS = st.builds(Layer, ARRAYS, st.none() | FLOATS)
RECORDS = st.builds(Record, LAYERS, st.none() | LAYERS, canvas=..., sizes=..., name=..., done=..., notes=...)
VALUES = st.none() | st.booleans() | st.integers() | FLOATS | st.text() | st.tuples(st.integers())


def comparable(record):
    """With each array replaced by its type, shape and bytes."""
    if isinstance(record, Layer):
        return record.weights.dtype, record.weights.shape, record.weights.tobytes(), record.scale
    return record and replace(record, layer=comparable(record.layer), spare=comparable(record.spare))


@pytest.fixture
def path(tmp_path):
    write_model(path := tmp_path / "model.npz", "FSA", {"n": np.int64(2)}, RECORD)
    return path


def rewrite(path, arrays=(), **changes):
    with np.load(path, allow_pickle=False) as archive:
        members = dict(archive) | dict(arrays)
    header = json.loads(members["header"].tobytes()) | changes
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez_compressed(path, **{key: array for key, array in members.items() if array is not None})


@SEEDED
@given(st.dictionaries(st.text(), VALUES, max_size=4), RECORDS)
def test_any_record_reads_back_exactly(params, record):
    with tempfile.TemporaryDirectory() as folder:
        write_model(path := Path(folder) / "model", "FSA", params, record)
        read_params, read_record = read_model(path, "FSA", Record)
    assert (read_params, comparable(read_record)) == (params, comparable(record))


def test_any_damage_is_reported_or_harmless(path):
    sound, rng = path.read_bytes(), np.random.default_rng(0)
    for position in range(len(sound)):
        damaged = bytearray(sound)
        damaged[position] ^= int(rng.integers(1, 256))
        path.write_bytes(damaged if position % 10 else sound[:position])
        try:
            params, record = read_model(path, "FSA", Record)
        except InputError as error:
            assert "damaged" in str(error)
        else:
            assert (params, comparable(record)) == ({"n": 2}, comparable(RECORD))


def test_the_other_model_and_a_missing_file(path):
    assert model_kind(path) == "FSA"
    with pytest.raises(InputError, match="model of FSA, not of PCASeg"):
        read_model(path, "PCASeg", Record)
    with pytest.raises(InputError, match="No such file"):
        model_kind(path.with_name("other.npz"))


@pytest.mark.parametrize(
    ("arrays", "changes", "message"),
    [
        ({}, {"format": 2}, "newer format 2.*Upgrade"),
        ({WEIGHTS: None}, {}, f"{WEIGHTS} is missing"),
        ({WEIGHTS: np.array([1, np.nan])}, {}, f"{WEIGHTS} has values that are not finite"),
        ({WEIGHTS: np.zeros(2**25, np.uint8)}, {}, "would unpack to"),
        ({}, {"record": {}}, "record.layer is missing"),
        ({}, {"record": {"layer": {"weights": {"array": WEIGHTS}, "scale": "1"}}}, "scale is .* wrong type"),
    ],
)
def test_unsound_files(path, arrays, changes, message):
    rewrite(path, arrays, **changes)
    with pytest.raises(InputError, match=message):
        read_model(path, "FSA", Record)


def test_a_field_that_an_older_file_lacks_takes_its_default(path):
    rewrite(path, record={"layer": {"weights": {"array": WEIGHTS}, "scale": 0.5}})
    assert comparable(read_model(path, "FSA", Record)[1]) == comparable(RECORD)


def test_a_pickle_is_never_run(path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (path.with_name("ran"),)

    rewrite(path, {WEIGHTS: np.array([Toucher()])})
    with pytest.raises(InputError, match="damaged"):
        read_model(path, "FSA", Record)
    assert not path.with_name("ran").exists()


def test_an_array_that_claims_terabytes_is_refused_before_allocating(path):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.npy", claim.getvalue())
    with pytest.raises(InputError, match="not as long as its shape says"):
        read_model(path, "FSA", Record)


@pytest.mark.parametrize(
    ("params", "record", "message"),
    [
        ({"random_state": np.random.default_rng(0)}, RECORD, "random_state is a Generator"),
        ({}, Record(Layer(np.array([np.inf]), None)), "not finite"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(path, params, record, message):
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        write_model(path, "FSA", params, record)
    assert path.read_bytes() == before
