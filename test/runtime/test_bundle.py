import json
import pathlib
import shutil

import numpy as np
import onnx
import pytest

from satpose_ros import SatposeError
from satpose_ros.runtime.bundle import DATA_FILES, DETECTOR, MANIFEST, Bundle, find_bundle, write_manifest
from satpose_ros.runtime.manifest import Calibration


def test_the_shipped_bundle_is_small_and_has_a_card(bundle):
    assert sum(path.stat().st_size for path in bundle.folder.iterdir()) < 20e6
    assert bundle.manifest.training[-1].command in (bundle.folder / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [MANIFEST, *DATA_FILES])
def test_a_damaged_or_missing_file_is_named(bundle, bundle_copy, name):
    (bundle_copy / name).write_bytes((bundle_copy / name).read_bytes()[:-20])
    with pytest.raises(SatposeError, match=f"{name}: (damaged|not valid JSON)"):
        Bundle.load(bundle_copy)
    (bundle_copy / name).unlink()
    manifest = bundle_copy / MANIFEST
    if name == DETECTOR:
        manifest.write_text(manifest.read_text().replace(bundle.manifest.sha256[name], "another detector's"))
    with pytest.raises(SatposeError, match=f"{name}: No such file"):
        Bundle.load(bundle_copy)


def test_a_shared_detector_is_stored_once_and_is_found_from_a_copy(tmp_path):
    copy = Bundle.load(shutil.copytree(find_bundle("tango_lhrnet"), tmp_path / "copy"))
    assert not (copy.folder / DETECTOR).exists()
    assert copy.detector.model == Bundle.load("tango_s6").detector.model
    write_manifest(copy.folder, copy.manifest)
    assert Bundle.load(copy.folder).manifest == copy.manifest


def test_an_unknown_name_lists_the_shipped_bundles():
    with pytest.raises(SatposeError, match=r"mango: .*\(tango, tango_lhrnet, tango_s6\)"):
        Bundle.load("mango")


def test_a_later_format_is_refused(bundle_copy):
    manifest = json.loads((bundle_copy / MANIFEST).read_text())
    (bundle_copy / MANIFEST).write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(SatposeError, match="format_version is 99"):
        Bundle.load(bundle_copy)


@pytest.mark.parametrize("name", ["anchors_px", "bulk", "cloud", "keys", "edge_points", "edge_visible"])
@pytest.mark.parametrize("damage", [np.ravel, np.transpose, lambda values: values[:0]])
def test_an_array_of_the_wrong_shape_under_a_valid_checksum_is_one_line(bundle, bundle_copy, name, damage):
    arrays = dict(np.load(bundle_copy / "arrays.npz"))
    np.savez(bundle_copy / "arrays.npz", **arrays | {name: damage(arrays[name])})
    write_manifest(bundle_copy, bundle.manifest)
    with pytest.raises(SatposeError, match=r"arrays\.npz: .*shape"):
        Bundle.load(bundle_copy)


def test_a_bundle_whose_calibration_saw_one_frame_warns(bundle, bundle_copy):
    write_manifest(bundle_copy, bundle.manifest.model_copy(update={"calibration": Calibration(frames=1)}))
    assert "not calibrated" in Bundle.load(bundle_copy).warnings[0]
    assert not bundle.warnings


def test_a_pickle_in_a_bundle_is_never_run(bundle, bundle_copy):
    class Marker:
        def __reduce__(self):
            return pathlib.Path.touch, (bundle_copy / "ran",)

    np.savez(bundle_copy / "arrays.npz", anchors_px=np.array([Marker()]))
    write_manifest(bundle_copy, bundle.manifest)
    with pytest.raises(SatposeError, match=r"arrays\.npz"):
        Bundle.load(bundle_copy)
    assert not (bundle_copy / "ran").exists()


@pytest.mark.parametrize("trick", ["operator", "outside"])
def test_a_network_cannot_call_a_plugin_or_read_another_file(bundle, bundle_copy, trick):
    model = onnx.load(str(bundle_copy / "pose.onnx"))
    if trick == "operator":
        model.graph.node[0].domain = "com.example"
    else:
        model.graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    (bundle_copy / "pose.onnx").write_bytes(model.SerializeToString())
    write_manifest(bundle_copy, bundle.manifest)
    with pytest.raises(SatposeError, match=f"pose.onnx: .*{trick}"):
        Bundle.load(bundle_copy)
