"""A result drawn on its frame."""

import cv2
import numpy as np

from satpose_ros.estimation.results import Estimate, Frame, Result
from satpose_ros.geometry.camera import Camera
from satpose_ros.geometry.edges import EdgeModel
from satpose_ros.geometry.pose import Pose
from satpose_ros.geometry.virtual_camera import view_of_rays
from satpose_ros.runtime.bundle import Bundle

_MAX_WIDTH_PX = 960
_AXIS_COLOURS = ((255, 70, 70), (70, 230, 70), (90, 140, 255))
_EDGE_COLOUR = (255, 200, 40)


def draw_overlay(image: np.ndarray, camera: Camera, result: Result, edges: EdgeModel) -> np.ndarray:
    """An RGB image, at most 960 px wide: the model's edges, and its x, y, z axes in red, green, blue.

    A bearing without a pose is ringed.
    """
    zoom = min(_MAX_WIDTH_PX / image.shape[1], 1)
    canvas = cv2.cvtColor(
        cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB
    )
    camera = camera.window(0, 0, canvas.shape[1], canvas.shape[0], zoom)
    caption = result.status.value
    if isinstance(result, Estimate):
        pose = camera.to_optical(result.pose)
        _draw_edges(canvas, camera, pose, edges)
        _draw_axes(canvas, camera, pose, 0.6 * edges.extent_m.max())
        caption += f"   {pose.range_m:.2f} m   sigma {result.evidence['attitude_sigma_deg']:.1f} deg"
    elif result.bearing is not None:
        pixel = camera.project(camera.to_optical(Pose(np.eye(3), result.bearing)).position[None])[0]
        cv2.circle(
            canvas, np.clip(pixel, -1e4, 1e4).round().astype(int).tolist(), 16, _EDGE_COLOUR, 2, cv2.LINE_AA
        )
        caption += "   bearing only"
    canvas[:34] //= 3
    cv2.putText(canvas, caption, (12, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
    return canvas


def draw_close_up(frame: Frame, bundle: Bundle, estimate: Pose, truth: Pose | None) -> np.ndarray:
    """The target, brightened, under the estimated edges and axes, and the thinner, paler true axes."""
    estimate, truth = frame.camera.to_optical(estimate), truth and frame.camera.to_optical(truth)
    points = np.vstack([pose.apply(bundle.main_body) for pose in (estimate, truth) if pose])
    crop = frame.crop(view_of_rays(frame.camera.rays_in_view(points), 1.7, 352))
    canvas = cv2.cvtColor(
        (255 * (crop.image * crop.in_frame / 255) ** 0.6).astype(np.uint8), cv2.COLOR_GRAY2RGB
    )
    _draw_edges(canvas, crop.view.camera, crop.view.camera_from_view.inverse() @ estimate, bundle.edges)
    for pose, faint in ((estimate, False), (truth, True)):
        if pose:
            _draw_axes(
                canvas,
                crop.view.camera,
                crop.view.camera_from_view.inverse() @ pose,
                0.6 * bundle.diameter_m,
                faint,
            )
    return canvas


def _draw_edges(canvas: np.ndarray, camera: Camera, pose: Pose, edges: EdgeModel) -> None:
    shown = edges.seen_from(pose.inverse().position, 2 * pose.range_m / camera.focal_px)
    # The first point is there so that the list is never empty.
    pixels = np.rint(camera.project(pose.apply(edges.points[np.append(0, shown)])))[1:]
    x, y = pixels[camera.contains(pixels)].astype(int).T
    canvas[y, x] = canvas[y, np.maximum(x - 1, 0)] = _EDGE_COLOUR


def _draw_axes(canvas: np.ndarray, camera: Camera, pose: Pose, length_m: float, faint: bool = False) -> None:
    ends = pose.apply(np.vstack([np.zeros(3), length_m * np.eye(3)]))
    origin, *tips = np.clip(camera.project(ends), -1e4, 1e4).round().astype(int).tolist()
    for tip, colour in zip(tips, _AXIS_COLOURS, strict=True):
        shade = [(level + 400) // 3 + 35 for level in colour] if faint else colour
        cv2.arrowedLine(canvas, origin, tip, shade, 1 if faint else 2, cv2.LINE_AA, tipLength=0.08)
