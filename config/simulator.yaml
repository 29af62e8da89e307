# simulator_node's defaults. docs/nodes.md describes each.
/**:
  ros__parameters:
    model: tango
    scenario: ""
    pose_topic: ""
    rate_hz: 10.0
    width: 960
    height: 600
    field_of_view_deg: 35.5
    frame_id: camera_optical
    range_m: 4.0
    orbit_period_s: 90.0
    spin_deg_s: 15.0
    mesh_error_m: 0.0
    earth: true
    seed: 0
