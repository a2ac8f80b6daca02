PASSED vec3 colour;

#ifdef VERTEX
in vec3 corner, face, centre, half_x, half_y, half_z;
in vec4 paint;

void main() {
    mat3 axes = mat3(half_x, half_y, half_z);
    vec3 lit = paint.rgb * mix(light(normalize(axes * face)), vec3(1.0), paint.a);
    // Players keep more of their colour than the land does, so that they stand out far off.
    colour = hazed(lit, 0.4 * length(centre));
    gl_Position = matrix * vec4(centre + axes * corner, 1.0);
}
#else
void main() {
    pixel = vec4(colour, 1.0);
}
#endif
