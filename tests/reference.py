"""The equations as dense float64 matrices, written without the package, and shared examples."""

import math

import torch

WORKED = {
    "hyperedge_index": torch.tensor([[0, 1, 2, 2, 3, 0, 4], [0, 0, 0, 1, 1, 2, 2]]),
    "hyperedge_weight": torch.tensor([2.0, 3.0, 4.0], dtype=torch.float64),
    "incidence_weight": torch.tensor([1.0, 2.0, 5.0, 1.0, 3.0, 0.5, 4.0], dtype=torch.float64),
    "num_nodes": 5,
}
MORE_HYPEREDGES_THAN_NODES = {
    "hyperedge_index": torch.tensor(
        [[0, 1, 1, 2, 0, 2, 0, 1, 2, 0], [0, 0, 1, 1, 2, 2, 3, 3, 3, 4]]
    ),
    "num_nodes": 3,
}


def random_hypergraph(seed, num_nodes=12, num_edges=9, size=40, *, odd=True, directed=False):
    """Unsorted, with repeats. If odd: zero weights, an empty hyperedge and an isolated node."""
    generator = torch.Generator().manual_seed(seed)

    def ids(count):
        return torch.randint(count - odd, (size,), generator=generator)

    def weights(count):
        values = torch.randn(count, generator=generator, dtype=torch.float64).exp()
        return values * (torch.rand(count, generator=generator) > 0.2) if odd else values

    graph = {
        "hyperedge_index": torch.stack([ids(num_nodes), ids(num_edges)]),
        "hyperedge_weight": weights(num_edges),
        "incidence_weight": weights(size),
        "num_nodes": num_nodes,
    }
    if directed:
        graph["incidence_role"] = 2 * torch.randint(2, (size,), generator=generator).char() - 1
    return graph


def layer_arguments(graph):
    return {key: value for key, value in graph.items() if key != "num_nodes"}


def _inverse(values, power=1.0):
    return torch.where(values > 0, (values + (values == 0)) ** -power, 0)


def matrices(graph, roles):
    """Tails Y, head weights R and w, with ignored hyperedges zeroed. A learned 0 stays."""
    node, edge = graph["hyperedge_index"]
    w = graph.get("hyperedge_weight")
    w = torch.ones(int(edge.max()) + 1).double() if w is None else w.double()
    role = graph.get("incidence_role") if roles else None
    everyone = torch.ones(len(node), dtype=torch.float64)
    tail, head = (
        (everyone, everyone) if role is None else ((role < 0).double(), (role > 0).double())
    )

    def dense(values):
        blank = torch.zeros(graph["num_nodes"], len(w), dtype=torch.float64)
        return blank.index_put((node, edge), values, accumulate=True)

    edvw = graph.get("incidence_weight")
    y = dense(tail).clamp(max=1)
    r = dense(head).clamp(max=1) if edvw is None else dense(edvw * head)
    used = (y.sum(0) > 0) & (r.sum(0) > 0)
    used = used if w.requires_grad else used & (w > 0)
    return y * used, r * used, w * used


def transition(graph, mask=1):
    y, r, w = matrices(graph, roles=True)
    a = _inverse(y @ w)[:, None] * y * w
    b = _inverse(r.sum(0)) * r
    return (a * mask) @ (b * mask).T


def laplacian(graph, q=0.25, normalization="sym", mask=1):
    whole = transition(graph)
    degree = (whole + whole.T).sum(1) / 2
    p = transition(graph, mask)
    h = (p + p.T) / 2 * torch.exp(2j * math.pi * q * (p - p.T))
    if normalization is None:
        return torch.diag(degree) - h
    scale = _inverse(degree, 0.5)
    return torch.eye(len(p)) - scale[:, None] * h * scale


def step_laplacian(graph, q=0.25, mask=1):
    n = transition(graph, mask) * _inverse(transition(graph).sum(0), 0.5)
    turn = torch.exp(1j * math.pi * torch.as_tensor(q, dtype=torch.float64))
    return torch.eye(len(n)) - (turn * n + turn.conj() * n.T) / 2


def hgnn(graph, normalization="sym", mask=1):
    _, r, w = matrices(graph, roles=False)
    core = (r * mask * w * _inverse(r.sum(0))) @ (r * mask).T
    if normalization == "rw":
        return _inverse(r @ w)[:, None] * core
    scale = _inverse(r @ w, 0.5)
    return scale[:, None] * core * scale


def magnetic_layer(conv, x, lap):
    rescaled = 2 / conv.lambda_max * lap - torch.eye(len(lap))
    own, neighbour = conv.lin_self.weight.T, conv.lin_neigh.weight.T
    if conv.output == "real":
        first, second = neighbour.chunk(2, dim=1)
        return x @ own + rescaled.real @ x @ first - rescaled.imag @ x @ second + conv.bias
    x = x.to(lap.dtype)
    return x @ own.to(lap.dtype) + rescaled @ x @ neighbour.to(lap.dtype) + conv.bias


def magnetic_network(model, x, lap):
    for conv in model.convs:
        x = magnetic_layer(conv, x, lap)
        x = x * ((x.angle() >= -math.pi / 2) & (x.angle() < math.pi / 2))
    return model.lin(torch.cat([x.real, x.imag], dim=1))


def randomized(module):
    """In float64, with biases and charges away from their initial values."""
    module = module.double()
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def assert_same_with_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    direction = torch.randn_like(expected)
    grads = [
        torch.autograd.grad((out * direction).real.sum(), inputs, retain_graph=True)
        for out in (actual, expected)
    ]
    torch.testing.assert_close(*grads)
