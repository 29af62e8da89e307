import numpy as np
import pytest
from sensor_msgs.msg import JointState

from ros_bench import header, values
from satpose_ros.ros.messages import camera_to_info, image_to_message
from winged import CAMERA, OBLIQUE, picture


def test_joint_states_hold_the_angles_that_are_known_and_the_status_holds_all(bench, winged_bundle):
    reader = bench.listen("satpose/joint_states", JointState)
    bench.start_pose_node("-p", f"model:={winged_bundle}")
    bench.until(reader.get_publisher_count)
    bench.send_info(camera_to_info(header(), CAMERA))
    status = values(bench.show(image_to_message(header(), picture(OBLIQUE, 20, None))))
    states = bench.answer("joint_states")
    assert (states.name, list(states.position)) == (["right"], pytest.approx([np.radians(20)], abs=0.04))
    assert float(status["joint_right_sigma_rad"]) < 0.04 < 0.8 < float(status["joint_left_sigma_rad"])
