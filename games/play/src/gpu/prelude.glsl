uniform mat4 matrix;           // from metres off the eye to the screen
uniform vec3 origin;           // of the level's piece, off the eye
uniform vec3 pattern;          // where the eye is within the level's repeating pattern
uniform vec3 ahead, up, right; // to the middle of the screen, and from there to its edges
uniform vec2 screen;           // in pixels
uniform sampler2D font;

const vec3 SUN = vec3(0.48, 0.64, 0.6);
const vec3 HAZE = vec3(0.78, 0.85, 0.92);

vec3 light(vec3 normal) {
    vec3 ambient = mix(vec3(0.54, 0.52, 0.5), vec3(0.58, 0.62, 0.72), normal.y * 0.5 + 0.5);
    return ambient + vec3(0.6, 0.54, 0.42) * max(dot(normal, SUN), 0.0);
}

vec3 hazed(vec3 colour, float metres) {
    float clear = max(1.0 - metres / FAR, 0.0);
    return mix(HAZE, colour, clear * clear);
}

#ifndef VERTEX
out vec4 pixel;
#endif
