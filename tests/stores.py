"""Feature stores for the tests. They are in a module of their own, which workers can import."""

from multiprocessing.managers import BaseManager

import numpy as np
from torch_geometric.data import FeatureStore, TensorAttr


class Shelf:
    """Arrays by group and name."""

    def __init__(self, arrays):
        self.arrays, self.rows_sent = arrays, 0

    def names(self):
        return list(self.arrays)

    def shape(self, key):
        return self.arrays[key].shape

    def rows(self, key, ids):
        self.rows_sent += len(ids)
        return self.arrays[key][ids]

    def count(self):
        return self.rows_sent


class Server(BaseManager):
    """Keeps a shelf in another process."""


Server.register("Shelf", Shelf)


class ShelfStore(FeatureStore):
    def __init__(self, shelf):
        super().__init__()
        self.shelf = shelf

    def get_all_tensor_attrs(self):
        return [TensorAttr(*key) for key in self.shelf.names()]

    def _get_tensor(self, attr):
        return self.shelf.rows((attr.group_name, attr.attr_name), np.asarray(attr.index))

    def _get_tensor_size(self, attr):
        return self.shelf.shape((attr.group_name, attr.attr_name))

    def _put_tensor(self, tensor, attr):
        return False

    def _remove_tensor(self, attr):
        return False
