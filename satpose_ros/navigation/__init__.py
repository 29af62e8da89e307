"""The navigation filter. It knows nothing of ROS: `navigator.Navigator` is the way in."""
