# pose_node's defaults. docs/nodes.md describes each.
/**:
  ros__parameters:
    model: tango
    target_frame: target
    target_scale: 1.0
    min_confidence: 0.85
    focal_sigma: 0.005
    scale_sigma: 0.01
    readout_time_s: 0.0
    allow_repeats: false
    allow_off_centre: false
    backend: auto
    camera_file: ""
    rectified: false
    stereo_frame: auto
    image_transport: raw
    tracking: true
    publish_tf: false
    base_frame: ""
    camera_mounting: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    dock_frame: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    autostart: true
