"""A data set of a bundle's mesh from a renderer that shares no code with ours: `pip install mitsuba`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import mitsuba
import numpy as np
import typer

from satpose_ros import Camera, Pose
from satpose_ros.formats.dataset import write_dataset
from satpose_ros.geometry.boxes import box_around
from satpose_ros.runtime.bundle import MESH, Bundle
from satpose_ros.simulation.meshes.files import read_mesh
from satpose_ros.simulation.meshes.mesh import Mesh
from satpose_ros.simulation.scenarios.scenes import standard_scene
from satpose_ros.simulation.scenarios.standard import standard_range_m

WIDTH, HEIGHT, FOCAL_PX = 1920, 1200, 3003


def other_material(mesh: Mesh, rng: np.random.Generator) -> dict[str, Any]:
    """Metal or plastic, in patches whose reflectance has nothing to do with the mesh's."""
    patches = np.exp(rng.normal(rng.uniform(-2.5, -0.5), 0.8, (*rng.integers(8, 32, 3), 1))).clip(0, 1)
    corner, side_m = mesh.vertices.min(axis=0), np.ptp(mesh.vertices, axis=0).max()
    grid = {
        "type": "gridvolume",
        "data": mitsuba.TensorXf(patches.astype(np.float32)),
        "filter_type": "nearest",
        "to_world": mitsuba.ScalarTransform4f().translate(corner.tolist()).scale(float(side_m)),
    }
    return {
        "type": "principled",
        "base_color": {"type": "volume", "volume": grid},
        "metallic": float(rng.random() < 0.5),
        "roughness": rng.uniform(0.4, 0.7),
    }


def shapes(mesh: Mesh, mock_up: bool) -> dict[str, Any]:
    """A `mock_up` has other materials, the same ones in every run."""
    parts, rng = {}, np.random.default_rng(0)
    for index, albedo in enumerate(mesh.albedo):
        faces = mesh.faces[mesh.material == index]
        paint = {"type": "roughplastic", "diffuse_reflectance": float(albedo), "alpha": 0.3}
        paint = other_material(mesh, rng) if mock_up else paint
        properties = mitsuba.Properties()
        properties["bsdf"] = mitsuba.load_dict({"type": "twosided", "paint": paint})
        part = mitsuba.Mesh(f"part{index}", len(mesh.vertices), len(faces), props=properties)
        buffers = mitsuba.traverse(part)
        buffers["vertex_positions"], buffers["faces"] = mesh.vertices.ravel(), faces.ravel()
        buffers.update()
        parts[f"part{index}"] = part
    return parts


def sensor(pose: Pose, left: int, top: int, right: int, bottom: int) -> dict[str, Any]:
    eye = pose.inverse()
    aim = mitsuba.ScalarTransform4f().look_at(
        eye.position, eye.position + eye.rotation[:, 2], -eye.rotation[:, 1]
    )
    window = {
        "crop_offset_x": left,
        "crop_offset_y": top,
        "crop_width": right - left,
        "crop_height": bottom - top,
    }
    film = {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT, "pixel_format": "luminance_alpha", **window}
    return {
        "type": "perspective",
        "fov": np.degrees(2 * np.arctan(WIDTH / 2 / FOCAL_PX)),
        "to_world": aim,
        "film": film,
    }


def frames(
    mesh: Mesh, camera: Camera, count: int, seed: int, mock_up: bool
) -> Iterator[tuple[np.ndarray, Pose]]:
    """Poses, sun and Earth are drawn as in the standard set. Light bounces, and the response is sRGB-like."""
    parts, rng = shapes(mesh, mock_up), np.random.default_rng(seed)
    for _ in range(count):
        scene = standard_scene(mesh, camera, standard_range_m(mesh.vertices), rng)
        pose, light = scene.camera_from_target, scene.backdrop**2.2
        box = box_around(camera.project(pose.apply(mesh.vertices))) + np.array([-3, -3, 4, 4])
        left, top, right, bottom = np.clip(box, 0, [WIDTH, HEIGHT] * 2).astype(int).tolist()
        world = {
            "type": "scene",
            "integrator": {"type": "path", "max_depth": 3, "hide_emitters": True},
            "sensor": sensor(pose, left, top, right, bottom),
            "sun": {"type": "directional", "direction": -scene.look.sun @ pose.rotation, "irradiance": np.pi},
            **parts,
        }
        rays = int(np.clip(300_000 / (right - left) / (bottom - top), 2, 32))
        traced = np.array(mitsuba.render(mitsuba.load_dict(world), spp=rays))
        light[top:bottom, left:right] = traced[..., 0] + (1 - traced[..., 1]) * light[top:bottom, left:right]
        grey = 255 * cv2.GaussianBlur(light, (0, 0), 0.6).clip(0, 1) ** (1 / 2.2) + rng.normal(
            0, 2, light.shape
        )
        yield grey.round().clip(0, 255).astype(np.uint8), pose


def main(output: Path, count: int = 150, model: str = "tango", seed: int = 1, mock_up: bool = False) -> None:
    mitsuba.set_variant("scalar_rgb")
    mesh, camera = read_mesh(Bundle.load(model).folder / MESH)[0], Camera.pinhole(WIDTH, HEIGHT, FOCAL_PX)
    output.mkdir(parents=True)
    write_dataset(output, camera, frames(mesh, camera, count, seed, mock_up))


if __name__ == "__main__":
    typer.run(main)
