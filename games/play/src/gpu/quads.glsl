PASSED vec4 colour;
PASSED vec2 texel;

#ifdef VERTEX
in vec2 corner;
in vec4 place, paint;
in float glyph;

void main() {
    colour = paint;
    texel = glyph == 0.0 ? vec2(0.5, 0.5 / GLYPHS) : vec2(corner.x, (glyph + corner.y) / GLYPHS);
    vec2 at = (place.xy + place.zw * corner) / screen;
    gl_Position = vec4(at.x * 2.0 - 1.0, 1.0 - at.y * 2.0, 0.0, 1.0);
}
#else
void main() {
    pixel = vec4(colour.rgb, colour.a * texture(font, texel).a);
}
#endif
