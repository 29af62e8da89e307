#version 330
// Writes the depth, and the number of the face counted from 1.
uniform vec3 eye;
uniform vec3 forward;
in vec3 point;
out vec4 layers;

void main() {
    layers = vec4(float(gl_PrimitiveID + 1), 0.0, 0.0, dot(point - eye, forward));
}
