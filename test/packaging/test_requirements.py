"""setup.py is the one list of dependencies. The others are held to it."""

import runpy
from pathlib import Path

import pytest
import setuptools
from packaging.requirements import Requirement

from satpose_ros.cli.doctor import REQUIRED

ROOT = Path(__file__).parents[2]


@pytest.fixture
def package(monkeypatch):
    described = {}
    monkeypatch.setattr(setuptools, "setup", described.update)
    monkeypatch.chdir(ROOT)
    runpy.run_path("setup.py")
    return described


def applying(lines, **environment):
    requirements = (Requirement(line) for line in lines if line and not line.startswith("#"))
    return [one for one in requirements if not one.marker or one.marker.evaluate(environment)]


def test_the_doctor_checks_every_required_package(package):
    assert {Requirement(line).name for line in package["install_requires"]} == set(REQUIRED)


@pytest.mark.parametrize(("python", "numpy"), [("3.10", "1.24.4"), ("3.12", "1.26.4")])
def test_the_jetsons_recipe_has_all_but_opencv_and_keeps_numpy_1(package, python, numpy):
    jetson = {"python_version": python, "platform_release": "5.15.148-tegra", "platform_machine": "aarch64"}
    recipe = applying((ROOT / "requirements" / "jetson.txt").read_text().splitlines(), **jetson)
    needed = applying(package["install_requires"] + package["extras_require"]["sim"], **jetson)
    assert {one.name for one in needed} - {one.name for one in recipe} <= {"moderngl"}
    for requirements in (recipe, needed):
        ranges = [one.specifier for one in requirements if one.name == "numpy"]
        assert [all(version in one for one in ranges) for version in (numpy, "2.0.0")] == [True, False]
