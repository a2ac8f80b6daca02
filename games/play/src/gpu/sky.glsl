PASSED vec3 ray;

#ifdef VERTEX
in vec2 corner;

void main() {
    vec2 edge = corner * 2.0 - 1.0;
    ray = ahead + right * edge.x + up * edge.y;
    gl_Position = vec4(edge, 0.0, 1.0);
}
#else
void main() {
    vec3 way = normalize(ray);
    vec3 sky = mix(HAZE, vec3(0.24, 0.47, 0.85), sqrt(max(way.y, 0.0)));
    float sun = max(dot(way, SUN), 0.0);
    pixel = vec4(sky + vec3(1.0, 0.9, 0.7) * (smoothstep(0.998, 0.999, sun) + 0.2 * pow(sun, 24.0)), 1.0);
}
#endif
