PASSED vec3 point;
PASSED float ground;

#ifdef VERTEX
in vec4 vertex;

void main() {
    point = origin + vertex.xyz;
    ground = vertex.w;
    gl_Position = matrix * vec4(point, 1.0);
}
#else
// A shade for each square, from -0.5 to 0.5, which fades before the squares are small enough to shimmer.
float mottle(vec2 at, float metres) {
    vec2 square = mod(floor(at / metres), 64.0 / metres);
    float shade = fract(sin(dot(square, vec2(41.3, 17.9))) * 971.7) - 0.5;
    return shade * max(1.0 - 2.0 * length(fwidth(at)) / metres, 0.0);
}

void main() {
    // Triangles have two sides, and this is the normal of the one that is seen.
    vec3 normal = normalize(cross(dFdx(point), dFdy(point)));
    vec3 at = point + pattern;
    vec2 face = abs(normal.y) > 0.6 ? at.xz : vec2(abs(normal.x) > 0.7 ? at.z : at.x, at.y);
    vec3 paint = mix(vec3(0.74, 0.68, 0.59), vec3(0.36, 0.5, 0.25), ground * step(0.6, normal.y));
    paint *= 1.0 + 0.07 * mottle(face, 0.5) + 0.08 * mottle(face, 4.0);
    pixel = vec4(hazed(paint * light(normal), length(point)), 1.0);
}
#endif
