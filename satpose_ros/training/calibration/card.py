"""The model card."""

from collections.abc import Mapping
from pathlib import Path

from scipy.special import bdtr

from satpose_ros.evaluation.metrics import Figures
from satpose_ros.evaluation.tables import LEGEND, pose_rows, table
from satpose_ros.runtime.manifest import Manifest

PREVIEW, LOSS_PLOT = "preview.png", "loss.png"
_SETS = {
    "exact": "Exact mesh",
    "perturbed": "Mesh perturbed by its tolerance",
    "varied": "Perturbed, with random materials and sensor",
    "own": "Labelled images that neither trained nor calibrated it",
}
_USABLE_SHARE, _SAFE_WRONG_SHARE = 0.85, 0.02
_ENOUGH_FRAMES, _SELDOM = 30, 0.1


def model_card(folder: Path, manifest: Manifest, figures: Mapping[str, Figures], basis: str | None) -> str:
    """`basis` names the frames that the covariance was scaled on, if it was."""
    runs = [
        [
            f"`{run.command}`",
            run.hardware,
            f"{run.sprites:,}",
            f"{run.photos:,}",
            *(
                f"{network.samples:,} in {network.minutes:g} min"
                for network in (run.networks[manifest.network], run.networks["detector"])
            ),
        ]
        for run in manifest.training
    ]
    turns = "; ".join(map(str, manifest.symmetry)) or "none"
    size = "" if manifest.full_size or manifest.network == "dense" else "reduced "
    sections = [
        f"# {manifest.target}",
        f"A satpose_ros bundle, format {manifest.format_version}: a YOLOv5s detector of width"
        f" {manifest.detector_width:g}, and the {size}`{manifest.network}` pose network.\n"
        "Its renders show `mesh.glb`, with NASA's Blue Marble behind it.",
        *_warnings(manifest, figures, basis),
        *_picture(folder / PREVIEW, "The target and its axes"),
        "## Training",
        "Each run goes on from the one above it.",
        table(
            [["Command", "Hardware", "Renders", "Labelled images", "Pose samples", "Detector samples"], *runs]
        ),
        *_picture(folder / LOSS_PLOT, "The last run's losses"),
        "## Limits",
        f"- The covariance assumes a spacecraft within {1000 * manifest.mesh_tolerance_m:g} mm"
        f" (1σ on each axis) of the mesh. It was scaled on {basis or 'nothing'}.\n"
        f"- Its confidence is offset by {manifest.calibration.confidence_offset:+.2f} in log odds.\n"
        f"- Symmetry: {turns}." + "".join(f"\n- Joint {joint}." for joint in manifest.joints),
        "## Results",
        "Held-out renders at 1920×1200, from 2.7 to 36 target diameters away, each from a cold start.",
        table(
            pose_rows("Frames of", {title: figures[name] for name, title in _SETS.items() if name in figures})
        ),
        LEGEND,
    ]
    return "\n\n".join(sections) + "\n"


def _warnings(manifest: Manifest, figures: Mapping[str, Figures], basis: str | None) -> list[str]:
    found = []
    for name, frames in (("exact", "plain renders"), ("own", "the labelled images")):
        if name in figures and _is_poor(share := figures[name]["right_share"], figures[name]["frames"]):
            found.append(
                f"**This model is poor:** only {share:.0%} of {frames} got a right pose. Train for longer."
            )
    # The other networks leave alternatives open on any target.
    may_be_symmetric = manifest.network == "dense" and manifest.symmetry
    if may_be_symmetric and (share := figures["exact"]["rival_share"]) > 1 - _USABLE_SHARE:
        found.append(
            f"**The target looks alike from several sides:** {share:.0%} of plain renders"
            " had rival poses. If a pose on either branch will do, declare that with `--symmetry`."
        )
    wrong, accepted = (sum(one[key] for one in figures.values()) for key in ("wrong", "accepted"))
    if wrong > _SAFE_WRONG_SHARE * accepted:
        found.append(
            f"**This model is unsafe:** {wrong} of the {accepted} poses that it accepted were wrong."
        )
    if figures["exact"]["frames"] < _ENOUGH_FRAMES:
        found.append("**This model is barely tested:** there was time to score only a few renders.")
    if not basis:
        found.append("**The covariance is not calibrated:** too few held-out renders got a pose.")
    return found


def _is_poor(share: float, frames: int) -> bool:
    """Whether a usable model would seldom score as low on that many frames."""
    return bool(bdtr(round(share * frames), frames, _USABLE_SHARE) < _SELDOM)


def _picture(path: Path, title: str) -> list[str]:
    return [f"![{title}]({path.name})"] if path.exists() else []
