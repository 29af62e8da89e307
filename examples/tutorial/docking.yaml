# From 12 m down to Kestrel's docking ring, while it turns slowly.
base: approach
duration_s: 90
target:
  tumble_deg_s: 0.5
chaser:
  start_distance_m: 12
  end_distance_m: 0.5
  port: [0, 0, -0.6]
  port_axis: [0, 0, -1]
cameras:
  - {name: navcam, width: 1280, height: 1024, field_of_view_deg: 70}
