# The solar arrays of the built-in target `two-wing`. Lengths are in metres, in the body frame.
joints:
  - name: array_plus_x
    parts: [array_plus_x]
    axis: x
    point: [0.7, 0, 0.3]
    limits_deg: [-90, 90]
  - name: array_minus_x
    parts: [array_minus_x]
    axis: x
    point: [-0.7, 0, 0.3]
    limits_deg: [-90, 90]
