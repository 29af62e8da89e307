"""`satpose preview`."""

from pathlib import Path
from typing import Annotated

import typer

from satpose_ros.cli.options import BodyFromMesh, Size, Target, Units
from satpose_ros.errors import reading
from satpose_ros.formats.images import write_image

JointFile = Annotated[
    Path | None,
    typer.Option("--joints", help="A YAML file of the mesh's hinged parts, and of parts to ignore."),
]


def preview(
    target: Target,
    output: Annotated[Path, typer.Option(help="A new PNG file.")] = Path("preview.png"),
    units: Units = None,
    size: Size = None,
    body_from_mesh: BodyFromMesh = None,
    joints: JointFile = None,
) -> None:
    """Show how a mesh is read: its size, its axes, its joints and its symmetry."""
    from satpose_ros.simulation.meshes.joint_file import names_text
    from satpose_ros.simulation.targets.joint_preview import link_lines
    from satpose_ros.simulation.targets.loading import Placing, load_with_visibility, target_name
    from satpose_ros.simulation.targets.preview import preview_sheet
    from satpose_ros.simulation.targets.symmetry_search import find_symmetries

    seen = load_with_visibility(target, Placing(units, size, body_from_mesh), joints)
    with reading(output):
        if output.suffix.lower() != ".png" or output.exists():
            raise ValueError("the sheet needs the name of a new .png file")
        write_image(output, preview_sheet(seen.mesh, target_name(target))[..., ::-1])
    if seen.mesh.part_names and not joints:
        typer.echo(f"Named parts: {names_text(seen.mesh)}")
    for text, _ in link_lines(seen.mesh):
        typer.echo(text)
    typer.echo(f"Symmetry: {'; '.join(map(str, find_symmetries(seen))) or 'none'}")
    typer.echo(f"The sheet is in {output}")
