"""One self-contained HTML page about a run."""

import base64
import heapq
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from html import escape

import cv2
import numpy as np
from matplotlib.figure import Figure

from satpose_ros.estimation.results import Estimate, Frame, Rejection
from satpose_ros.evaluation.filter_metrics import FilterScore
from satpose_ros.evaluation.metrics import summarise
from satpose_ros.evaluation.outcomes import Outcome
from satpose_ros.evaluation.overlay import draw_close_up, draw_overlay
from satpose_ros.evaluation.plots import Point, error_plot, filter_plot, status_plot, track_plot
from satpose_ros.evaluation.runs import Step
from satpose_ros.evaluation.tables import (
    LEGEND,
    bias_rows,
    filter_rows,
    filter_sentence,
    pose_rows,
    range_rows,
)
from satpose_ros.runtime.bundle import Bundle

_WORST, _SAMPLES, _SAMPLES_OF_A_REASON = 6, 9, 3
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { overflow-wrap: anywhere } img { max-width: 100% } figure { margin: 0 } figcaption { font-size: 13px }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .3em .9em .3em 0; border-bottom: 1px solid #dde3ea; text-align: left }
.tiles { display: grid; gap: 1em; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.tiles div { background: #f0f4f9; padding: .8em; border-radius: 6px }
.tiles b { display: block; font-size: 1.6em }
.frames { display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }
.frames { margin: 1em 0 }
"""


class _EvenSample:
    """At most `count` figures, spread evenly over a stream whose length is not known."""

    def __init__(self, count: int) -> None:
        self.figures, self._count, self._seen, self._stride = list[str](), count, 0, 1

    def offer(self, draw: Callable[[], str]) -> None:
        if self._seen == self._count * self._stride:
            self.figures, self._stride = self.figures[::2], 2 * self._stride
        if self._seen % self._stride == 0:
            self.figures.append(draw())
        self._seen += 1


class Report:
    """It keeps a few numbers for each frame, and only a few images."""

    def __init__(self, title: str, bundle: Bundle) -> None:
        self._title, self._bundle = title, bundle
        self._points: list[Point] = []
        self._outcomes: list[Outcome] = []
        self._reasons: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._worst: list[tuple[float, int, str]] = []
        self._first_ns: int | None = None
        self._accepted = _EvenSample(_SAMPLES)
        self._rejected = defaultdict[str, _EvenSample](lambda: _EvenSample(_SAMPLES_OF_A_REASON))
        self._filter: FilterScore | None = None

    def add(self, step: Step) -> None:
        result, outcome, stamp_ns = step.result, step.outcome, step.record.stamp_ns
        self._first_ns = stamp_ns if self._first_ns is None else self._first_ns
        when = len(self._points) if stamp_ns is None else (stamp_ns - (self._first_ns or 0)) / 1e9
        solution, errors = (step.filtered.solution, step.filtered.errors) if step.filtered else (None, None)
        estimate, truth = result if isinstance(result, Estimate) else None, outcome.truth if outcome else None
        self._points.append(Point(when, estimate, truth, result.status, solution is not None, errors))
        if step.filtered:
            self._filter = self._filter or FilterScore()
            self._filter.add(solution, errors)
        self._outcomes += [outcome] if outcome else []
        if isinstance(result, Rejection):
            self._reasons[result.status.value] += 1
            self._examples.setdefault(result.status.value, result.detail)
        if isinstance(frame := step.record.frame, Frame):
            label = step.label if stamp_ns is None else f"{when:.2f} s"
            sample = self._accepted if estimate else self._rejected[result.status.value]
            caption = f"{label}: {result.detail}" if isinstance(result, Rejection) else label
            sample.offer(
                lambda: _figure(draw_overlay(frame.image, frame.camera, result, self._bundle.edges), caption)
            )
            if estimate:
                self._keep_if_bad(step, frame, estimate, label)

    def page(self) -> str:
        frames, posed = len(self._points), sum(one.estimate is not None for one in self._points)
        tiles = {"frames": f"{frames:,}", "got a pose": f"{posed / max(frames, 1):.1%}"}
        about = f"Model {self._bundle.manifest.target}. {len(self._outcomes):,} frames have truth."
        errors = []
        if self._outcomes:
            summary = summarise(self._outcomes)
            cells = dict(zip(*pose_rows("", {"": summary}), strict=True))
            tiles |= {"wrong": cells["Wrong"], "median attitude error": cells["Attitude"]}
            tiles |= {"median position error": cells["Position"], "in the 95% region": cells["In 95% region"]}
            errors = [
                "<h2>Error by range, and the covariance</h2>",
                _table(range_rows(summary)),
                f"<p>{LEGEND}</p>",
            ]
            if accepted := [one for one in self._outcomes if one.accepted]:
                errors.append(_plot(error_plot(accepted), "Error by range, and the covariance's consistency"))
            if summary["bias"]:
                errors += [
                    "<h2>Constant bias, and the scatter about it</h2>",
                    _table(bias_rows(summary["bias"])),
                ]
        reasons = [
            [status, f"{count:,}", self._examples[status]] for status, count in self._reasons.most_common()
        ]
        axis = "frame" if self._first_ns is None else "time (s)"
        worst = "worst poses" if self._outcomes else "least certain poses"
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>satpose: {escape(self._title)}</title><style>{_STYLE}</style>",
            f"<h1>{escape(self._title)}</h1><p>{escape(about)}</p>",
            '<div class="tiles">',
            *(f"<div><b>{escape(value)}</b>{name}</div>" for name, value in tiles.items()),
            "</div><h2>Status</h2>",
            _plot(status_plot(self._points, axis), "Each frame's status") if frames else "<p>No frame.</p>",
            *self._filter_section(axis),
            "<h2>The track</h2>",
            _plot(track_plot(self._points, axis), "Position and attitude") if posed else "<p>No pose.</p>",
            *errors,
            "<h2>The model's edges over the frames</h2>" * bool(posed),
            _gallery(self._accepted.figures),
            "<h2>Rejections</h2>",
            _table([["Reason", "Frames", "The first one"], *reasons]) if reasons else "<p>None.</p>",
            _gallery([figure for sample in self._rejected.values() for figure in sample.figures]),
            f"<h2>The {worst}</h2><p>x, y and z are red, green and blue. Thin, pale axes are the truth.</p>"
            * bool(posed),
            _gallery([figure for *_, figure in sorted(self._worst, reverse=True)]),
            "</html>",
        ]
        return "\n".join(parts)

    def _filter_section(self, axis: str) -> list[str]:
        if not self._filter:
            return []
        figures = self._filter.figures()
        parts = ["<h2>The filter</h2>", f"<p>{filter_sentence(figures)}</p>"]
        if figures["scored"]:
            parts += [
                _table(filter_rows(figures)),
                "<p>Pose errors are along the output frame's axes, and rates along the target's.</p>",
                _plot(filter_plot(self._points, axis), "The filter's errors, and its 3σ"),
            ]
        return parts

    def _keep_if_bad(self, step: Step, frame: Frame, estimate: Estimate, label: str) -> None:
        sigma_deg, outcome = estimate.evidence["attitude_sigma_deg"], step.outcome
        # Any frame with a known error ranks above one that has only its sigma.
        badness = outcome.score if outcome else -1 / sigma_deg
        if len(self._worst) < _WORST or badness > self._worst[0][0]:
            caption = f"{label}: {estimate.pose.range_m:.2f} m away, σ {sigma_deg:.2f}°"
            if outcome:
                caption += (
                    f", off by {np.degrees(outcome.attitude_error_rad):.2f}° and {outcome.position_error:.2%}"
                )
            picture = draw_close_up(frame, self._bundle, estimate.pose, outcome.truth if outcome else None)
            entry = badness, len(self._points), _figure(picture, caption)
            (heapq.heappush if len(self._worst) < _WORST else heapq.heapreplace)(self._worst, entry)


def _figure(picture: np.ndarray, caption: str) -> str:
    image = _image(cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes(), "jpeg", caption)
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def _gallery(figures: Sequence[str]) -> str:
    return f'<div class="frames">{"".join(figures)}</div>' if figures else ""


def _table(rows: Sequence[Sequence[str]]) -> str:
    tags = ["th", *["td"] * (len(rows) - 1)]
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, rows, strict=True)
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _plot(figure: Figure, title: str) -> str:
    figure.savefig(file := io.BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return _image(file.getvalue(), "png", title)


def _image(data: bytes, kind: str, title: str) -> str:
    return f'<img alt="{escape(title)}" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'
