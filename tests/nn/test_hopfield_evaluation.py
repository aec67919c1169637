import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn.models import HopfieldMultiCategory, cross_validate, rank_candidates
from torch_geometric_hmn.nn.models.hopfield_evaluation import score_folds, stratified_folds


def test_folds_spread_each_class_evenly_whatever_the_other_classes():
    y, mask = torch.rand(200, 70) < 0.1, torch.rand(200) < 0.8
    folds = stratified_folds(y, mask, 4)
    assert torch.equal(folds < 0, ~mask[:, None].expand_as(y))
    for c in range(70):
        for members in (y[:, c], ~y[:, c]):
            sizes = folds[members & mask, c].bincount(minlength=4)
            assert sizes.max() - sizes.min() <= 1
    assert torch.equal(stratified_folds(y[:, 66], mask, 4)[:, 0], folds[:, 66])


def test_figures_equal_scikit_learns_with_ties():
    y, folds = torch.rand(300, 3) < 0.3, torch.randint(-1, 3, (300, 3))
    scores = (torch.randn(300, 3) + y).round()
    y[:, 2] = False
    figures = torch.stack(score_folds(scores, y, folds)[1:])
    for c in range(2):
        parts = [(y[folds[:, c] == k, c], scores[folds[:, c] == k, c]) for k in range(3)]
        areas = [[average_precision_score(*part), roc_auc_score(*part)] for part in parts]
        counted = folds[:, c] >= 0
        expected = f1_score(y[counted, c], scores[counted, c] > 0), *np.mean(areas, axis=0)
        assert figures[:, c].tolist() == pytest.approx(expected)
    assert figures[:, 2].isnan().all()


def test_cross_validation_hides_each_fold_and_leaves_the_model_alone(device):
    data, model = species_network(80, 3).to(device), HopfieldMultiCategory()
    given, mask = (data.y, data.edge_index), data.train_mask
    folds = torch.arange(data.num_nodes, device=device) % 3
    result = cross_validate(model, *given, mask, folds=folds, category=data.category)
    assert not model.angle.numel() and result.scores[~mask].isnan().all()
    for fold in range(3):
        expected = model(*given, mask & (folds != fold), category=data.category)
        assert torch.equal(result.scores[mask & (folds == fold)], expected[mask & (folds == fold)])
    with pytest.raises(ValueError, match="1 folds"):
        cross_validate(model, *given, mask, folds=1)


def test_candidates_are_ranked_and_exclude_known_positives():
    scores = torch.tensor([[9.0, -1], [1, -3], [2, -2], [-1, 5]])
    y = torch.tensor([[1, 0], [0, 0], [1, 1], [0, 1]])
    mask = torch.tensor([True, True, False, True])

    def rows(**options):
        return torch.stack(rank_candidates(scores, y, mask, **options), dim=1).tolist()

    assert rows() == [[0, 2, 2, 1], [0, 1, 1, 2]]
    assert rows(top=1) == [[0, 2, 2, 1], [1, 0, -1, 1]]
    assert [node for _, node, _, _ in rows(top=9)] == [2, 1, 3, 0, 2, 1]


def test_pooled_areas_take_all_folds_together():
    data = species_network(80, 3)
    y, mask = data.y, data.train_mask
    result = cross_validate(HopfieldMultiCategory(), y, data.edge_index, mask, pooled=True)
    for c in range(3):
        held = y[mask, c], result.scores[mask, c]
        assert result.auprc[c].item() == pytest.approx(average_precision_score(*held))
        assert result.auroc[c].item() == pytest.approx(roc_auc_score(*held))


def test_nodes_without_a_score_do_not_crowd_out_the_candidates():
    scores = torch.tensor([[torch.nan], [-2], [torch.nan], [-1], [3]])
    assert rank_candidates(scores, scores == 3, top=2).node.tolist() == [3, 1]
