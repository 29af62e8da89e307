# For `satpose evaluate --truth`. The offset turns Gazebo's camera, which looks along x, into an optical frame.
target:
  topic: /model/target/pose
camera:
  topic: /model/chaser/pose
  offset: [0, 0, 0, -0.5, 0.5, -0.5, 0.5]
