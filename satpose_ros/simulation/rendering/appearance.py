"""The light and the surfaces of one render."""

from dataclasses import dataclass, field

import numpy as np

from satpose_ros.geometry.pose import turn_z_toward, unit
from satpose_ros.simulation.meshes.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Appearance:
    """Directions point at the light, in the camera's frame.

    `surfaces` has a row for each material: albedo, shine, sharpness of the shine, wrinkle.
    `waves` (6, 4) are wave vectors and phases, in target radii, that shape wrinkles and stains.
    A zero `fill_direction` makes the fill light even.
    """

    sun: np.ndarray
    surfaces: np.ndarray
    fill_direction: np.ndarray = field(default_factory=lambda: np.zeros(3))
    waves: np.ndarray = field(default_factory=lambda: np.zeros((6, 4)))
    penumbra: float = 0.0
    face_spread: float = 0.0
    stain: float = 0.0


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_sun(rng: np.random.Generator, to_camera: np.ndarray, max_phase_deg: float) -> np.ndarray:
    """A direction uniform over those within `max_phase_deg` of `to_camera`."""
    z, turn = rng.uniform(np.cos(np.radians(max_phase_deg)), 1), rng.uniform(0, 2 * np.pi)
    side = np.sqrt(1 - z * z)
    return turn_z_toward(to_camera) @ np.array([side * np.cos(turn), side * np.sin(turn), z])


def nominal_appearance(mesh: Mesh, sun: np.ndarray) -> Appearance:
    """The mesh's own albedos with a faint sheen, under a hard sun."""
    surfaces = np.tile([0.0, 0.05, 30.0, 0.0], (len(mesh.albedo), 1))
    surfaces[:, 0] = mesh.albedo
    return Appearance(sun, surfaces)


def random_appearance(mesh: Mesh, to_camera: np.ndarray, rng: np.random.Generator) -> Appearance:
    """Anything from the mesh's own paint to crumpled foil, since a mesh seldom says which."""
    count = len(mesh.albedo)
    wildness = rng.choice([0.15, 0.6, 1.0], p=[0.2, 0.3, 0.5])
    albedo = mesh.albedo * np.exp(rng.normal(0, 0.7 * wildness, count))
    repainted = rng.random(count) < 0.25 * wildness
    albedo = np.where(repainted, np.exp(rng.uniform(np.log(0.03), 0, count)), albedo)
    foil = rng.random(count) < 0.5 * wildness
    shine = np.where(foil, rng.uniform(0.3, 2, count), rng.uniform(0, 0.25, count) * wildness)
    sharpness = np.exp(rng.uniform(np.log(3), np.log(80), count))
    wrinkle = np.where(foil, rng.uniform(0, 0.7, count), 0)
    albedo = np.clip(albedo, 0.01, 1) * np.where(foil, rng.uniform(0.05, 0.6, count), 1)
    if rng.random() < 0.4 * wildness:
        # Anodised struts and brackets stay dark on a face that is burnt out.
        on_main_body = np.isin(
            np.arange(count), mesh.material[mesh.is_main_body[mesh.part[mesh.faces[:, 0]]]]
        )
        dimming = np.where(on_main_body | (rng.random(count) < 0.2), 1, log_uniform(rng, 0.03, 0.4))
        albedo, shine = albedo * dimming, shine * np.sqrt(dimming)

    wave_numbers = [log_uniform(rng, 20, 90), log_uniform(rng, 20, 90), *rng.uniform(3, 12, 4)]
    vectors = unit(rng.normal(size=(6, 3))) * np.array(wave_numbers)[:, None]
    return Appearance(
        sun=random_sun(rng, to_camera, 135),
        surfaces=np.column_stack([albedo, shine, sharpness, wrinkle]),
        fill_direction=random_sun(rng, to_camera, 120) * (rng.random() < 0.75),
        waves=np.column_stack([vectors, rng.uniform(0, 2 * np.pi, 6)]),
        penumbra=rng.uniform(0, 0.02) * wildness,
        # A mirror-like face shows either the light or the dark, and seldom anything between.
        face_spread=rng.uniform(0, rng.choice([1, 2.8])) * wildness,
        stain=rng.uniform(0, 0.4) * wildness,
    )
