import copy

import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image
from torch import nn

import tocsin
from tests.assess.audit.outside.making import COLOURS, accuracy, examined, pictures, table
from tocsin import InputError, ModelError


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)


def logit(rows):
    return 20 * (rows[:, 1] - 0.5)


def both(rows):
    return torch.stack([0 * rows[:, 1], logit(rows)], 1)


def tint(values):
    """Wants channels first, from 0 to 1, and is blind to anything brighter."""
    return 50 * values.clamp(0, 1).mean((2, 3))[:, [2, 1, 0]].view(len(values), values.shape[1])


def test_columns_that_only_sound_fixed_clear_no_module():
    rows = table()
    rows = rows.rename({name: f"server_{name}" for name in rows.columns if name != "label"})
    found = tocsin.audit(rows, Calls(both), label="label", only="evasion")
    assert (found.evasion.allows, found.verdict) == ("no change", "cannot tell")
    with pytest.raises(InputError, match="--home-net are for models that Tocsin trained"):
        tocsin.audit(rows, Calls(both), label="label", home_net="10.0.0.0/8")


def test_a_module_is_handed_back_as_it_was():
    class Meddling(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(), nn.Linear(2, 1))
            self.register_buffer("calls", torch.zeros(1))
            self.register_buffer("rows", torch.zeros(1))

        def forward(self, rows):
            self.calls += 1
            self.rows = self.rows + len(rows)
            return self.layers(rows.sub_(0.5))

    module = Meddling().double()
    module.layers[2].weight.data = torch.tensor([[0, 20.0]]).double()
    module.layers[2].bias.requires_grad_(False).zero_()
    module.layers[2].weight.grad = torch.ones(1, 2).double()
    module.layers[1].eval()
    state, random = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    rows = table()
    values, labels = rows.drop("label").to_torch(), rows["label"].to_list()
    interface = tocsin.Interface(columns=["noise", "spread"])
    found = tocsin.audit((values, labels), module, only="evasion", interface=interface).evasion
    # The threats lie evenly from 0.1 to 0.5 past the edge, and the budget is a share of the range.
    assert [level.recall.count for level in found.budgets] == [60, 60, 60, 45, 15, 0]
    assert {"gradients", "scores"} == {curve.knows for curve in found.attacks}
    assert (found.features[0].name, found.features[0].needed) == ("spread", 1)
    assert all(torch.equal(state[name], now) for name, now in module.state_dict().items())
    assert [part.training for part in module.modules()] == [True, True, True, False, True]
    assert [p.grad is None for p in module.parameters()] == [True, True, False, True]
    assert module.layers[2].weight.grad.tolist() == [[1, 1]]
    assert [p.requires_grad for p in module.parameters()] == [True, True, True, False]
    assert torch.equal(values, rows.drop("label").to_torch())
    assert torch.equal(random, torch.get_rng_state())


def test_it_is_handed_back_after_an_error_too():
    module = nn.Linear(5, 2)
    with pytest.raises(ModelError, match=r"fails on a batch of \[2, 2\]"):
        tocsin.audit(table(), module, label="label")
    assert module.training


@pytest.mark.parametrize(
    "function",
    [
        logit,
        both,
        lambda rows: logit(rows).sigmoid()[:, None],
        lambda rows: both(rows).softmax(1),
        lambda rows: both(rows).log_softmax(1).squeeze(),
        lambda rows: {"logits": both(rows)},
        lambda rows: (both(rows)[..., None, None], None),
    ],
)
def test_scores_of_any_usual_form(function):
    with examined(Calls(function), table()) as found:
        target = found.target
        assert target.has_gradients and target.classes == ("normal", "scan")
        assert torch.equal(target.answers(target.rows), target.own_classes)


def test_the_real_threshold_is_used():
    distance = Calls(lambda rows: 1 + 10 * rows[:, 1])
    with pytest.raises(InputError, match=r"from 1 to 11\. Say with --threshold"):
        accuracy(distance, table())
    assert accuracy(distance, table(), threshold=6) == 1
    assert accuracy(Calls(both), table(), threshold=1 / (1 + np.exp(-6))) == 0.75


def test_whole_numbers_for_an_embedding_have_no_gradient():
    module = nn.Sequential(nn.Embedding.from_pretrained(torch.eye(3)), nn.Flatten())
    values = np.arange(30)[:, None] % 3
    with examined(module, (values, values[:, 0])) as found:
        assert not found.target.has_gradients and found.target.unnoticed is None
        assert found.target.answers(found.target.rows).tolist() == values[:, 0].tolist()


def test_classes_the_wrong_way_round_are_noticed():
    module = Calls(lambda rows: both(rows).flip(1))
    with pytest.raises(InputError, match="100% right with `--classes scan,normal`, and 0%"):
        accuracy(module, table())
    assert accuracy(module, table(), classes=["scan", "normal"]) == 1


def test_a_model_that_guesses_is_not_cleared():
    with examined(Calls(both), table(), columns=["spread", "noise"]) as found:
        assert [(one.rule, one.level) for one in found.findings] == [("guessing", "cannot tell")]


def test_many_threat_labels_go_to_one_class_and_gaps_are_counted():
    labels = ["normal", "scan", "BENIGN", "flood", "normal", ""] * 20
    rows = table().with_columns(label=pl.Series(labels))
    rows[0, "spread"] = None
    with examined(Calls(both), rows) as found:
        assert found.target.benign == (True, False)
        assert (found.data.threats, found.data.unlabelled, found.data.unscored) == (40, 20, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "verdict"}, "no column 'verdict'"),
        ({"benign": ["fine"]}, "no record is labelled 'fine'"),
        ({"columns": ["spread", "size"]}, "no column 'size'"),
        ({"classes": ["a", "b", "c"]}, "--classes names 3, and the model has 2"),
        ({"classes": ["a", "b"]}, "no label is among --classes"),
        ({"scale": 255}, "--scale is for pictures"),
        ({"threshold": 3}, "between 0 and 1"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(InputError, match=message):
        accuracy(Calls(both), table(), **options)


def test_a_csv_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "rows.csv"
    table().rename({"label": " Label "}).write_csv(
        path, separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n"
    )
    assert accuracy(Calls(both), path) == 1


def test_constraints_are_printed_and_obeyed(tmp_path):
    assert "spread,any,number,0,1" in tocsin.audit_constraints(table(), Calls(both), label="label")
    path = tmp_path / "rules.csv"
    path.write_text("column,change\nspread,up\n")
    with examined(Calls(both), table(), constraints=path) as found:
        assert found.target.changes.bounds(found.target.rows)[0][:, 1].min() == 0


def test_pictures_in_any_usual_form():
    values, labels = pictures()
    first = values.transpose(0, 3, 1, 2)
    for given in (values, first, values / 255, torch.tensor(first / 255)):
        assert accuracy(Calls(tint), (given, labels)) == 1
    undoing, normalised = Calls(lambda values: tint(values / 4 + 0.5)), (first / 255 - 0.5) * 4
    with pytest.raises(InputError, match="say how with --mean and --std"):
        accuracy(undoing, (normalised, labels))
    assert accuracy(undoing, (normalised, np.eye(3)[labels]), mean=0.5, std=np.full(3, 0.25)) == 1


def test_a_data_set_or_its_loader():
    values, labels = map(torch.from_numpy, pictures(2_100))
    data = torch.utils.data.TensorDataset(values.permute(0, 3, 1, 2) / 255, labels)
    assert accuracy(Calls(tint), data) == 1
    with examined(Calls(tint), torch.utils.data.DataLoader(data, 700, shuffle=True)) as found:
        assert (found.data.records, len(found.target.facts)) == (2_100, 2_000)


def test_pixels_in_the_wrong_units_are_noticed():
    module = Calls(lambda values: tint((values - 80) / 80))
    with pytest.raises(InputError, match="100% right with `--layout nchw --scale 255`"):
        accuracy(module, pictures())
    assert accuracy(module, pictures(), scale=255) == 1


def test_a_folder_for_each_class(tmp_path):
    for place, (picture, label) in enumerate(zip(*pictures(12), strict=True)):
        (folder := tmp_path / COLOURS[label]).mkdir(exist_ok=True)
        Image.fromarray(picture).save(folder / f"{place}.{'png' if place % 2 else 'jpg'}")
    (tmp_path / "red" / "cut.png").write_bytes((tmp_path / "red" / "5.png").read_bytes()[:60])
    (tmp_path / "notes.txt").write_text("synthetic")
    assert accuracy(Calls(tint), tmp_path, "folder") == 1
    with pytest.warns(tocsin.InputWarning) as caught:
        tocsin.audit(tmp_path, Calls(tint), only="leaks")
    assert "damaged" in str(caught[0].message) and "not a picture" in str(caught[1].message)
    Image.new("RGB", (9, 8)).save(tmp_path / "red" / "wide.png")
    with pytest.raises(InputError, match=r"wide\.png is 9 by 8, and others 8 by 8"):
        accuracy(Calls(tint), tmp_path, "folder")


def test_npz_files(tmp_path):
    (values, labels), path = pictures(), tmp_path / "set.npz"
    np.savez(
        path, x_train=0 * values, y_train=labels, x_test=values, y_test=labels, classes=COLOURS
    )
    with examined(Calls(tint), path, "y_test") as found:
        assert found.target.classes == tuple(COLOURS) and not found.findings
    with pytest.raises(InputError, match=r"--label .* y_test \[60\]"):
        accuracy(Calls(tint), path, None)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"set\.npz: it is damaged"):
        accuracy(Calls(tint), path, "y_test")
    np.savez(path, x=values, y=labels.astype(object))
    with pytest.raises(InputError, match="never unpickles"):
        accuracy(Calls(tint), path, "y")
