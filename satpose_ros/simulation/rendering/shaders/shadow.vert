#version 330
uniform mat3 sun_from_body;
in vec3 position;

void main() {
    gl_Position = vec4(sun_from_body * position * vec3(1.0, 1.0, -1.0), 1.0);
}
