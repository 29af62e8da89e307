"""`satpose render`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from satpose_ros.cli.options import BodyFromMesh, Size, Target, Units
from satpose_ros.cli.preview import JointFile
from satpose_ros.errors import SatposeError, reading
from satpose_ros.formats.atomic import DRAFT_PREFIX, replacing_folder, termination_as_interrupt
from satpose_ros.formats.calibration import read_camera
from satpose_ros.formats.dataset import LABELS, write_dataset
from satpose_ros.geometry.camera import Camera, speed_camera
from satpose_ros.simulation.scenarios.standard import STANDARD_COUNT, STANDARD_SEED, standard_range_m


def render(
    target: Target,
    output: Annotated[Path, typer.Option(help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, help="How many images.")] = STANDARD_COUNT,
    seed: Annotated[int, typer.Option(min=0)] = STANDARD_SEED,
    range_m: Annotated[
        tuple[float, float] | None,
        typer.Option(
            "--range", help="Nearest and farthest, in metres. Default: 3 40 for Tango, and to scale."
        ),
    ] = None,
    units: Units = None,
    size: Size = None,
    body_from_mesh: BodyFromMesh = None,
    joints: JointFile = None,
    mesh_error: Annotated[
        float, typer.Option(min=0, help="Perturb the mesh by this much (1σ, metres) in each image.")
    ] = 0.0,
    varied: Annotated[
        bool, typer.Option("--varied", help="Randomise materials, exposure and sensor too.")
    ] = False,
    camera_file: Annotated[
        Path | None, typer.Option("--camera", help="Take this camera's size and matrix. Default: SPEED's.")
    ] = None,
) -> None:
    """Render a labelled data set. The defaults give the standard set."""
    from satpose_ros.simulation.scenarios.sets import FrameSet
    from satpose_ros.simulation.targets.loading import Placing, load_target

    mesh = load_target(target, Placing(units, size, body_from_mesh), joints)
    range_m = range_m or standard_range_m(mesh.vertices)
    if not mesh.radius_m < range_m[0] <= range_m[1] < math.inf:
        raise SatposeError(
            f"--range must rise, and start beyond the target's radius of {mesh.radius_m:.2f} m"
        )
    lens = read_camera(camera_file) if camera_file else speed_camera()
    camera = Camera(lens.width, lens.height, lens.matrix)
    if fault := lens.off_centre():
        typer.echo(f"satpose: {camera_file}: {fault}. This set will need --allow-off-centre", err=True)
    with reading(output):
        if output.exists() and any(not one.name.startswith(DRAFT_PREFIX) for one in output.iterdir()):
            raise ValueError("this folder is not empty")
    renders = FrameSet(mesh, camera, seed, range_m, "varied" if varied else "standard", mesh_error)
    frames = track(renders.frames(range(count)), "rendering", count, console=Console(stderr=True))
    with termination_as_interrupt(), replacing_folder(output) as draft:
        write_dataset(draft, camera, frames)
        if mesh.joints:
            labels = json.loads((draft / LABELS).read_text())
            labels = [one | {"joints_rad": renders.joint_angles_rad(k)} for k, one in enumerate(labels)]
            (draft / LABELS).write_text(json.dumps(labels, indent=1))
