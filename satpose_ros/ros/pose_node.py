"""`pose_node`: images in, poses out."""

import gc
import time
import traceback
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from satpose_ros.errors import SatposeError
from satpose_ros.estimation.config import Settings
from satpose_ros.estimation.estimator import Estimator
from satpose_ros.estimation.results import Frame, Rejection, Result, Status
from satpose_ros.estimation.trace import Trace
from satpose_ros.formats.ros_messages import message_to_frame, message_to_pose, stamp_to_seconds
from satpose_ros.geometry.pose import Pose
from satpose_ros.navigation.measurements import PoseMeasurement, result_to_measurement
from satpose_ros.ros.camera_feed import CameraFeed
from satpose_ros.ros.health import Health
from satpose_ros.ros.lifecycle import ManagedNode
from satpose_ros.ros.messages import publisher
from satpose_ros.ros.newest import NewestWorker
from satpose_ros.ros.outputs import Outputs
from satpose_ros.ros.parameters import PoseParameters, declare
from satpose_ros.ros.priors import Priors
from satpose_ros.ros.running import STEADY, THROTTLED, forward_logging, run_node
from satpose_ros.ros.subscriptions import MatchingSubscription
from satpose_ros.runtime.allocator import keep_freed_memory

_SUCCESS = TransitionCallbackReturn.SUCCESS

_SAMPLE_ROWS = np.s_[::100]


@dataclass(frozen=True, eq=False)
class _Arrival:
    """`frame` is there if the message has been decoded already."""

    message: Image | CompressedImage
    arrived_at: float
    frame: Frame | Rejection | None = None


class PoseNode(ManagedNode):
    """Configuring loads the model. Only an active node looks at frames."""

    # From Kilted on, rclpy destroys even a node whose constructor failed.
    _workers: tuple[NewestWorker[_Arrival], ...] = ()

    def __init__(self) -> None:
        super().__init__("satpose")
        forward_logging(self)
        self._settings = declare(self, PoseParameters)
        self._estimator: Estimator | None = None
        self._resets: deque[Pose | None] = deque(maxlen=1)
        # Whether an initial pose still waits for a frame to take its branch.
        self._branch_given = False
        self._last_image = np.empty(0)
        self._outputs = Outputs(self, self._settings)
        self._feed = CameraFeed(self, self._settings, self._on_image)
        self._health = Health(self.get_fully_qualified_name(), self._feed.images.topic)
        self._diagnostics = publisher(self, DiagnosticArray, "/diagnostics")
        self.create_timer(1.0, self._publish_diagnostics, clock=STEADY)
        MatchingSubscription(self, PoseStamped, "~/initial_pose", self._on_initial_pose)
        self._priors = Priors(self)
        self.create_service(Trigger, "~/reset", self._on_reset)
        if self._settings.autostart:
            # Outside the transition, so that a fault ends the process with its one line.
            self._estimator = self._load()
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._estimator = self._estimator or self._load()
        except SatposeError as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        except Exception:  # rclpy would swallow it.
            self.get_logger().error(traceback.format_exc())
            return TransitionCallbackReturn.FAILURE
        self._enter("inactive")
        return _SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        estimator = self._estimator
        assert estimator is not None
        worker = NewestWorker[_Arrival](lambda arrival: self._process(estimator, arrival))
        self._workers = (worker,)
        if self._settings.image_transport == "compressed":
            # Decoding takes longer than tracking does, so it runs beside it.
            self._workers = NewestWorker(lambda arrival: self._decode_for(worker, arrival)), worker
        # A full collection would walk every object of the libraries, for as long as several frames take.
        gc.freeze()
        self._enter("active")
        self.get_logger().info(f"ready: listening on {self._feed.images.topic}, backend {estimator.backend}")
        return _SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop_workers()
        self._enter("inactive")
        return _SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._estimator = None
        self._enter("unconfigured")
        return _SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop_workers()
        self._estimator = None
        self._enter("finalized")
        return _SUCCESS

    def destroy_node(self) -> None:
        self._stop_workers()
        super().destroy_node()

    def _enter(self, state: str) -> None:
        if self._estimator:
            self._health.enter(state, self._estimator.backend, _warnings(self._estimator))
        else:
            self._health.enter(state)

    def _stop_workers(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._workers = ()
        gc.unfreeze()

    def _load(self) -> Estimator:
        settings = self._settings
        tunables = settings.model_dump(include=set(Settings.model_fields))
        estimator = Estimator(
            settings.model, settings.backend, settings.target_scale, settings.tracking, **tunables
        )
        for warning in _warnings(estimator):
            self.get_logger().warning(warning)
        return estimator

    def _on_image(self, message: Image | CompressedImage) -> None:
        if self._workers:
            dropped = self._workers[0].offer(_Arrival(message, time.perf_counter()))
            self._health.heard(stamp_to_seconds(message.header.stamp), dropped)

    def _on_initial_pose(self, message: PoseStamped) -> None:
        try:
            self._resets.append(message_to_pose(message))
            self.get_logger().info("the next pose takes the branch nearest to the initial pose")
        except ValueError as error:
            self.get_logger().warning(f"initial_pose is ignored: {error}")

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._resets.append(None)
        response.success = True
        return response

    def _decode_for(self, worker: NewestWorker[_Arrival], arrival: _Arrival) -> None:
        try:
            frame = message_to_frame(arrival.message, self._feed.camera)
        except Exception as error:
            frame = self._failed(error)
        if worker.offer(replace(arrival, frame=frame)):
            self._health.dropped()

    def _process(self, estimator: Estimator, arrival: _Arrival) -> None:
        message, arrived_at = arrival.message, arrival.arrived_at
        try:
            if self._resets:
                estimator.reset(initial_pose := self._resets.pop())
                self._branch_given = initial_pose is not None
            frame = arrival.frame or message_to_frame(message, self._feed.camera)
            if isinstance(frame, Frame):
                prior = None if self._branch_given else self._priors.for_image(message.header)
                result = estimator.estimate(frame.image, frame.camera, frame.stamp_s, prior)
                self._publish_measurement(message.header, frame, result)
                self._publish(message, result, estimator.trace, arrived_at)
                self._outputs.publish_overlay(message.header, frame, result, estimator.bundle.edges)
            else:
                self._publish(message, frame, Trace(), arrived_at)
        except Exception as error:
            self._publish(message, self._failed(error), Trace(), arrived_at)

    def _failed(self, error: Exception) -> Rejection:
        """No frame may kill the node, nor go without a status."""
        self.get_logger().error(traceback.format_exc(), **THROTTLED)
        return Rejection(Status.BAD_IMAGE, f"processing failed: {error!r}")

    def _publish_measurement(self, header: Header, frame: Frame, result: Result) -> None:
        measured = result_to_measurement(stamp_to_seconds(header.stamp), result, header.frame_id)
        if isinstance(measured, PoseMeasurement):
            repeated = all(
                np.array_equal(frame.image[rows], self._last_image[rows]) for rows in (_SAMPLE_ROWS, np.s_[:])
            )
            measured = replace(measured, repeated=repeated, sets_branch=self._branch_given)
            if self._branch_given:
                self._priors.ignore_around(measured.time_s)
            self._branch_given, self._last_image = False, frame.image
        self._outputs.publish_measurement(header, measured)

    def _publish(
        self, message: Image | CompressedImage, result: Result, trace: Trace, arrived_at: float
    ) -> None:
        latency_ms = {f"{stage}_ms": spent for stage, spent in trace.stage_ms.items()}
        latency_ms["latency_ms"] = 1000 * (time.perf_counter() - arrived_at)
        tracked = result.status == Status.OK and trace.detections is None
        self._outputs.publish(message.header, result, {"tracked": tracked, **latency_ms})
        self._health.processed(result, latency_ms)
        if isinstance(result, Rejection) and result.status.is_fault:
            self.get_logger().warning(result.detail, **THROTTLED)

    def _publish_diagnostics(self) -> None:
        calibration = self._feed.camera.detail if isinstance(self._feed.camera, Rejection) else "ok"
        status = self._health.report(calibration=calibration, image_reliability=self._feed.images.reliability)
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)


def _warnings(estimator: Estimator) -> list[str]:
    return [*estimator.warnings, *([estimator.backend.why] if estimator.backend.gpu_unused else [])]


def main() -> None:
    keep_freed_memory()
    run_node(PoseNode)


if __name__ == "__main__":
    main()
