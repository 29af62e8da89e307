#version 330
uniform mat4 clip_from_body;
in vec3 position;
out vec3 point;

void main() {
    point = position;
    gl_Position = clip_from_body * vec4(position, 1.0);
}
