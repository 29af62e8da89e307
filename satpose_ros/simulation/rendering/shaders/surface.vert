#version 330
// Positions are in target radii about the target's centre, along the body axes.
uniform mat4 clip_from_body;
uniform sampler2D surfaces;
in vec3 position;
in float material;
#ifdef TEXTURED
in vec3 texel_at;
out vec3 on_texture;
#endif
out vec3 point;
flat out vec4 surface;

void main() {
    point = position;
#ifdef TEXTURED
    on_texture = texel_at;
#endif
    surface = texelFetch(surfaces, ivec2(int(material), 0), 0);
    gl_Position = clip_from_body * vec4(position, 1.0);
}
