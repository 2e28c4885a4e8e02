import json
import sys

import numpy as np
import onnx
import polars as pl
import pytest
import torch
from onnx import TensorProto, helper
from typer.testing import CliRunner

import tocsin
from tests.assess.audit.outside.making import (
    COLOURS,
    examined,
    node,
    pictures,
    saved,
    table,
    tensor,
)
from tocsin import InputError, ModelError
from tocsin.assess.audit.outside import fit, graphs, vetting
from tocsin.cli import app

ML = "ai.onnx.ml"


def linear(path):
    nodes = [node("MatMul", ["x", "w"], ["scores"])]
    outputs = [tensor("scores", [None, 2])]
    weights = {"w": np.eye(2, dtype=np.float32)}
    return saved(path, nodes, [tensor("x", [None, 2])], outputs, **weights)


def test_the_command_on_pictures_as_bytes_in_fixed_batches(tmp_path):
    nodes = [
        node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        node("ReduceMean", ["floats"], ["means"], axes=[1, 2], keepdims=0),
        node("MatMul", ["means", "w"], ["logits"]),
        node("Softmax", ["logits"], ["y"]),
    ]
    ports = [tensor("x", [50, 8, 8, 3], TensorProto.UINT8)], [tensor("y", [50, 3])]
    model = saved(tmp_path / "tint.onnx", nodes, *ports, w=np.eye(3, dtype=np.float32)[::-1] / 4)
    (values, labels), page = pictures(), tmp_path / "audit.html"
    np.savez(tmp_path / "set.npz", x=values, y=labels, classes=["<b>", *COLOURS[1:]])
    words = [tmp_path / "set.npz", "--model", model, "--label", "y", "--attacked", 21]
    words += ["--only", "light", "--json", "--report", page]
    printed = CliRunner().invoke(app, ["audit", *map(str, words)], catch_exceptions=False).stdout
    found = json.loads(printed)
    flat, shaded = found["light"]
    assert found["verdict"] == "exposed" and "exhibits" not in flat
    assert flat["unlit"]["count"] == shaded["unlit"]["count"] == 21
    random, _, search, careful = flat["ways"]
    assert random["success"]["value"] < 0.3 and search["success"]["value"] > 0.7
    assert (search["queries"], careful["queries"]) == (256, 976)
    assert careful["stability"]["camera noise"]["value"] > 0.7
    assert page.read_text().count("data:image/png") == 24 and "<b>" not in page.read_text()


def test_named_columns_text_and_maps_as_skl2onnx_makes_them(tmp_path):
    classes = {"classlabels_strings": ["normal", "scan"], "domain": ML}
    nodes = [
        node(
            "LabelEncoder",
            ["agent"],
            ["bot"],
            keys_strings=["curl"],
            values_floats=[1.0],
            domain=ML,
        ),
        node("Concat", ["spread", "bot"], ["x"], axis=1),
        node(
            "LinearClassifier",
            ["x"],
            ["output_label", "p"],
            coefficients=[0.0, 0, 10, 10],
            intercepts=[0.0, -15],
            post_transform="SOFTMAX",
            **classes,
        ),
        node("ZipMap", ["p"], ["output_probability"], **classes),
    ]
    inputs = [tensor("spread", [None, 1]), tensor("agent", [None, 1], TensorProto.STRING)]
    number = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, number))
    outputs = [
        tensor("output_label", [None], TensorProto.STRING),
        helper.make_value_info("output_probability", maps),
    ]
    model, rules = saved(tmp_path / "m.onnx", nodes, inputs, outputs), tmp_path / "rules.csv"
    rules.write_text("column,change\nspread,fixed\n")
    rows = table().with_columns(Agent=pl.Series(["browser", "curl"] * 60))
    audit = tocsin.audit(rows, model, label="label", only="evasion", constraints=rules)
    found = audit.evasion
    assert "adversarial training" in audit.advice[0].text
    assert [level.recall.value for level in found.budgets] == [1, 1, 1, 0, 0, 0]
    assert [lean.name for lean in found.levers] == ["switch Agent"]
    assert {curve.knows for curve in found.attacks} == {"scores"}


def test_too_many_columns_for_a_model_without_names(tmp_path):
    rows, model = table().with_columns(more=1), linear(tmp_path / "m.onnx")
    message = r"takes 2 values in x \[records, 2\], and there are 3 columns.* --columns"
    with pytest.raises(InputError, match=message), examined(model, rows):
        pass


def test_a_models_own_labels_name_its_scores():
    answers = torch.tensor([0, 1, 1, 0])
    assert fit.decided_classes(list("baab"), answers, 2, "ab") == ("b", "a")
    assert fit.decided_classes(list("abba"), answers, 3, "abc") == ("a", "b", "c")
    assert fit.decided_classes(list("abba"), answers, 3, ()) == ()
    with pytest.raises(ModelError, match=r"for 25% of the records.*--threshold"):
        fit.decided_classes(list("abaa"), answers, 2, "ab")


def test_what_a_file_may_not_hold(tmp_path, monkeypatch):
    path = linear(tmp_path / "m.onnx")
    sound = path.read_bytes()
    assert vetting.read_vetted(str(path))[0] == sound

    def refusal(content):
        path.write_bytes(content)
        with pytest.raises(ModelError) as caught:
            vetting.read_vetted(str(path))
        return str(caught.value)

    def with_branch(inner):
        model, branch = onnx.load_model_from_string(sound), helper.make_graph([inner], "g", [], [])
        model.graph.node.append(node("If", ["x"], ["z"], then_branch=branch))
        return model.SerializeToString()

    outside = TensorProto(name="t", data_location=TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="weights.bin")
    assert "other files" in refusal(with_branch(node("Constant", [], ["c"], value=outside)))
    assert "'com.example.Run'" in refusal(with_branch(node("Run", [], [], domain="com.example")))
    assert "'Run'" in refusal(with_branch(node("Run", [], [])))
    assert "not an ONNX model" in refusal(b"PK\3\4" + sound)
    assert "not an ONNX model" in refusal(sound[:40])
    monkeypatch.setattr(vetting, "NODES", 0)
    assert "more than 0 operators" in refusal(sound)
    monkeypatch.setattr(vetting, "FILE_BYTES", 10)
    assert "larger than" in refusal(sound)


def test_a_graph_that_never_ends_is_stopped(tmp_path, monkeypatch):
    flags = [tensor(name, [], TensorProto.BOOL) for name in ("on", "still")]
    body = helper.make_graph(
        [node("Identity", ["on"], ["still"]), node("Neg", ["a"], ["b"])],
        "body",
        [tensor("turn", [], TensorProto.INT64), flags[0], tensor("a", None)],
        [flags[1], tensor("b", None)],
    )
    nodes = [node("Loop", ["", "yes", "x"], ["y"], body=body)]
    path = saved(
        tmp_path / "m.onnx", nodes, [tensor("x", [None, 2])], [tensor("y", None)], yes=True
    )
    with graphs.opened(str(path)) as classifier, pytest.raises(ModelError, match="took over"):
        monkeypatch.setattr(graphs, "WAIT_S", 0.1)
        classifier({"x": torch.zeros(1, 2)})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_graph_gets_only_so_much_memory(tmp_path):
    nodes = [node("Expand", ["x", "huge"], ["many"]), node("ReduceSum", ["many"], ["y"])]
    ports = [tensor("x", [None, 2])], [tensor("y", None)]
    path = saved(tmp_path / "m.onnx", nodes, *ports, huge=[600_000_000, 1, 2])
    with graphs.opened(str(path)) as classifier, pytest.raises(ModelError, match="alloc"):
        classifier({"x": torch.zeros(1, 2)})


def test_the_report_replaces_no_input(tmp_path):
    model = linear(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="write the report somewhere else"):
        tocsin.audit(table(), model, label="label", report=model)
    with pytest.raises(InputError, match="--scale is for models that Tocsin did not train"):
        tocsin.audit(table(), tmp_path, interface=tocsin.Interface(scale=1))
