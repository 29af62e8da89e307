"""Headless OpenGL rendering of one mesh under a sun, with shadows."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import moderngl
import numpy as np

from satpose_ros.errors import SatposeError
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.pose import Pose, turn_z_toward
from satpose_ros.simulation.meshes.mesh import Mesh, row_groups
from satpose_ros.simulation.rendering.appearance import Appearance

_STAGES = {".vert": "vertex_shader", ".frag": "fragment_shader"}
_SHADERS = Path(__file__).parent / "shaders"
# Room for a perturbed mesh inside the shadow map and the depth range.
_MARGIN = 1.1


@dataclass(frozen=True, eq=False)
class Render:
    """`light` (h, w, 3) is the sun's diffuse light, its shine and the fill, times `coverage`.

    A white face square to the sun has a diffuse light of 1. `depth_m` is the mean over the
    covered part of each pixel, and 0 off the target.
    """

    light: np.ndarray
    coverage: np.ndarray
    depth_m: np.ndarray


@cache
def _context() -> Any:
    """The process's one OpenGL context. EGL lists GPUs before its software renderer."""
    try:
        context = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
    except Exception as error:  # glcontext raises a bare Exception.
        raise SatposeError(
            f"cannot start OpenGL ({error}). On Debian or Ubuntu:"
            " apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri"
        ) from error
    context.gc_mode = "auto"
    context.enable(moderngl.DEPTH_TEST)
    return context


@cache
def _program(name: str, textured: bool = False) -> Any:
    stages = {
        _STAGES[path.suffix]: path.read_text().replace("\n", "\n#define TEXTURED\n", textured)
        for path in _SHADERS.glob(f"{name}.*")
    }
    return _context().program(**stages)


def renderer_name() -> str:
    return str(_context().info["GL_RENDERER"])


class Renderer:
    """Use it from one thread only: the one that made the process's first renderer."""

    def __init__(self, mesh: Mesh, shadow_px: int = 1024) -> None:
        self.mesh = mesh
        self._radius_m = _MARGIN * mesh.radius_m
        self._gl, self._surface = _context(), _program("surface", bool(mesh.textures))

        # OpenGL wants a vertex of its own for each material and place on a texture that one of ours has.
        corners = np.column_stack([mesh.faces.ravel(), np.repeat(mesh.material, 3)])
        if mesh.textures and mesh.uv is not None:
            layers = np.zeros(len(mesh.albedo))
            layers[list(mesh.textures)] = 1 + np.arange(len(mesh.textures))
            layer = layers[corners[:, 1], None]
            corners = np.hstack([corners, mesh.uv.reshape(-1, 2) * (layer > 0), layer])
            self._textures = self._texture_array(list(mesh.textures.values()))
        index = row_groups(corners)
        corners = corners[np.unique(index, return_index=True)[1]]
        self._source = corners[:, 0].astype(int)
        self._positions = self._gl.buffer(reserve=12 * len(corners))
        self.reshape(mesh.vertices)

        faces, places = self._gl.buffer(index.astype("i4").tobytes()), (self._positions, "3f", "position")
        layout = ("1f 3f", "material", "texel_at") if mesh.textures else ("1f", "material")
        paint = (self._gl.buffer(corners[:, 1:].astype("f4").tobytes()), *layout)
        self._surface_pass = self._gl.vertex_array(self._surface, [places, paint], faces)
        self._shadow_pass = self._gl.vertex_array(_program("shadow"), [places], faces)
        self._face_pass = self._gl.vertex_array(_program("faces"), [places], faces)
        self._surfaces = self._gl.texture((len(mesh.albedo), 1), 4, dtype="f4")
        self._shadow_map = self._gl.depth_texture((shadow_px, shadow_px))
        self._shadow_map.compare_func = "<="
        self._shadow_target = self._gl.framebuffer(depth_attachment=self._shadow_map)
        self._target = self._gl.simple_framebuffer((1, 1), dtype="f4")

    def reshape(self, vertices: np.ndarray) -> None:
        """Draw the mesh with these vertices from now on."""
        self.vertices = vertices
        scaled = ((vertices - self.mesh.centre) / self._radius_m).astype("f4")
        self._positions.write(scaled[self._source].tobytes())

    def render(self, camera: Camera, camera_from_target: Pose, look: Appearance, samples: int = 2) -> Render:
        """Draw through an ideal lens, with `samples` squared samples a pixel."""
        body_from_camera = camera_from_target.rotation.T
        sun_from_body = turn_z_toward(body_from_camera @ look.sun).T

        _set_uniforms(self._shadow_pass.program, sun_from_body=sun_from_body.T)
        self._shadow_target.use()
        self._shadow_target.clear()
        # A program without a fragment shader draws points unless told otherwise.
        self._shadow_pass.render(moderngl.TRIANGLES)

        _set_uniforms(
            self._surface,
            sun_from_body=sun_from_body.T,
            fill_direction=body_from_camera @ look.fill_direction,
            waves=look.waves,
            texel=1 / self._shadow_map.width,
            penumbra=look.penumbra,
            face_spread=look.face_spread,
            stain=look.stain,
        )
        self._surfaces.write(look.surfaces.astype("f4").tobytes())
        self._surfaces.use(0)
        self._shadow_map.use(1)
        self._surface["shadow_map"].value = 1
        if self.mesh.textures:
            self._textures.use(2)
            self._surface["textures"].value = 2
        layers = self._draw(self._surface_pass, camera, camera_from_target, samples)
        coverage = (layers[..., 3] > 0).astype(np.float32)
        layers, coverage = (
            cv2.resize(plane, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
            for plane in (layers, coverage)
        )
        depth_m = layers[..., 3] * self._radius_m / np.maximum(coverage, 1e-6)
        return Render(np.nan_to_num(layers[..., :3]), coverage, depth_m)

    def face_map(self, camera: Camera, camera_from_target: Pose) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's depth and face. Off the target they are infinity and -1."""
        layers = self._draw(self._face_pass, camera, camera_from_target, 1)
        face = layers[..., 0].astype(np.int32) - 1
        return np.where(face < 0, np.float32(np.inf), layers[..., 3] * np.float32(self._radius_m)), face

    def _draw(self, shapes: Any, camera: Camera, pose: Pose, samples: int) -> np.ndarray:
        size = (camera.width * samples, camera.height * samples)
        centre = pose.apply(self.mesh.centre) / self._radius_m
        _set_uniforms(
            shapes.program,
            clip_from_body=_clip_from_body(camera, pose.rotation, centre).T,
            eye=-pose.rotation.T @ centre,
            forward=pose.rotation[2],
        )
        if size[0] > self._target.width or size[1] > self._target.height:
            grown = (max(size[0], self._target.width), max(size[1], self._target.height))
            self._target = self._gl.simple_framebuffer(grown, dtype="f4")
        self._target.viewport = (0, 0, *size)
        self._target.use()
        self._target.clear(viewport=size)
        shapes.render()
        layers = np.empty((size[1], size[0], 4), np.float32)
        self._target.read_into(layers, viewport=(0, 0, *size), components=4, dtype="f4")
        return layers

    def _texture_array(self, gains: list[np.ndarray]) -> Any:
        """The first layer is plain, for the materials that have no texture."""
        layers = np.array([np.ones_like(gains[0]), *gains], "f4")
        array = self._gl.texture_array(layers.shape[::-1], 1, layers.tobytes(), dtype="f4")
        array.build_mipmaps()
        array.filter = (moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR)
        return array


def _set_uniforms(program: Any, **values: np.ndarray | float) -> None:
    for name, value in values.items():
        program[name].write(np.asarray(value, "f4").tobytes())


def _clip_from_body(camera: Camera, rotation: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The image's first row lands on OpenGL's first, so nothing is flipped on reading."""
    near, far = max(centre[2] - 1, 0.01), max(centre[2] + 1, 0.02)
    width, height = camera.width, camera.height
    to_clip = np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1]])
    projection = np.zeros((4, 4))
    projection[:2, :3] = to_clip @ camera.matrix
    projection[2, 2:] = (far + near) / (far - near), -2 * far * near / (far - near)
    projection[3, 2] = 1
    return projection @ np.vstack([np.column_stack([rotation, centre]), [0, 0, 0, 1]])
