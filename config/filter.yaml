# filter_node's defaults. docs/nodes.md describes each.
/**:
  ros__parameters:
    model: tango
    target_frame: target
    target_scale: 1.0
    output_frame: ""
    # camera_frames is empty, which a parameter file cannot say.
    # camera_mountings is empty, which a parameter file cannot say.
    max_coast_s: 15.0
    gate: 27.9
    allow_repeats: false
    orbit_rate: 0.0
    attitude_sigma_rad: 0.001
    acceleration_noise: 0.002
    spin_noise: 0.005
    unmeasured_noise: 0.02
    persistent_share: 0.8
    persistence_deg: 60.0
    camera_from_imu: [0.0, 0.0, 0.0, 1.0]
    imu_position: [0.0, 0.0, 0.0]
    use_acceleration: true
    gyro_noise: 0.0001
    gyro_bias_sigma: 0.002
    accelerometer_bias_sigma: 0.03
    centre_of_mass_offset: [0.0, 0.0, 0.0]
    centre_of_mass_sigma: 0.1
    rate_hz: 20.0
    sources: [satpose]
    plain_bearing_sigma_rad: 0.01
