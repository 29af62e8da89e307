#version 330
// Writes the sun's diffuse light, its shine and the fill light apart, so that they can be remixed.
uniform vec3 eye;
uniform vec3 forward;
uniform vec3 fill_direction;
uniform mat3 sun_from_body;
uniform sampler2DShadow shadow_map;
uniform vec4 waves[6];
uniform float texel;
uniform float penumbra;
uniform float face_spread;
uniform float stain;
in vec3 point;
flat in vec4 surface;
out vec4 layers;
#ifdef TEXTURED
uniform sampler2DArray textures;
in vec3 on_texture;
#endif

float phase(int i) { return dot(waves[i].xyz, point) + waves[i].w; }

float sunlit(vec3 normal) {
    vec3 at = 0.5 + 0.5 * (sun_from_body * (point + normal * (3.0 * texel + 2.0 * penumbra)));
    at.z = 1.0 - at.z - texel;
    vec2 reach = penumbra * vec2(0.9, 0.4);
    return 0.5 * (texture(shadow_map, at + vec3(reach, 0.0)) + texture(shadow_map, at - vec3(reach, 0.0)));
}

float lobe(vec3 normal, vec3 view, vec3 light, float sharpness) {
    return pow(max(dot(normal, normalize(view + light)), 1e-4), sharpness) * sqrt(sharpness) * 0.5;
}

void main() {
    vec3 view = normalize(eye - point);
    vec3 face = normalize(cross(dFdx(point), dFdy(point)));
    face *= sign(dot(face, view));
    vec3 sun = transpose(sun_from_body)[2];

    vec4 slow = sin(vec4(phase(2), phase(3), phase(4), phase(5)));
    vec2 creases = sin(vec2(phase(0), phase(1)) + 5.0 * slow.xy) * max(slow.zw * slow.yx, 0.0);
    vec3 tilt = creases.x * normalize(waves[0].xyz + 1e-6) + creases.y * normalize(waves[1].xyz + 1e-6);
    vec3 normal = normalize(face + surface.w * (tilt + 0.12 * slow.xzw));

    float gain = exp(face_spread * sin(dot(face, waves[2].xyz) * 0.4 + 40.0 * surface.x)
                     + stain * (slow.x * slow.z + slow.y * slow.w));
    float lit = sunlit(face) * smoothstep(0.0, 0.05, dot(face, sun));
    float albedo = surface.x;
#ifdef TEXTURED
    albedo *= texture(textures, on_texture).r;
#endif
    float fill = albedo;
    if (dot(fill_direction, fill_direction) > 0.0) {
        fill *= 0.3 + 1.4 * max(dot(normal, fill_direction), 0.0);
        fill += surface.y * lobe(normal, view, fill_direction, surface.z);
    }
    vec3 light = vec3(lit * albedo * max(dot(normal, sun), 0.0),
                      lit * surface.y * lobe(normal, view, sun, surface.z), fill);
    layers = vec4(gain * light, dot(point - eye, forward));
}
