import pytest

from torch_geometric_hmn.io import InputError


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes, exactly as given, and returns the path."""

    def write(contents, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write


@pytest.fixture
def advice():
    """The arguments that a reader's error advises, each as a dictionary to pass on."""

    def ask(read, *args, match=None, **kwargs):
        with pytest.raises(InputError, match=match) as caught:
            read(*args, **kwargs)
        return [{option.name: option.value} for option in caught.value.options]

    return ask


@pytest.fixture
def members():
    """The names in each hyperedge, by the hyperedge's name."""

    def of(data):
        found = {name: [] for name in data.hyperedge_names}
        for node, hyperedge in data.hyperedge_index.T.tolist():
            found[data.hyperedge_names[hyperedge]].append(data.node_names[node])
        assert len(found) == data.num_hyperedges
        return found

    return of
